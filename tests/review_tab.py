"""Works the review page in a browser, as a person would."""

import pytest

MARGIN = 14  # round the image on the page


class Tab:
    def __init__(self, page, size=(100, 120)):
        self.page, self.size = page, size

    def open(self, name):
        self.page.click(f".card[title='{name}']")
        return self.shows(name)

    def shows(self, name):
        self.page.wait_for_selector(f"#viewer[aria-busy=false] h1:text-is('{name}')")
        return self

    def place(self, x, y):
        """Where the middle of a pixel is, with the whole image in view."""
        box, (height, width) = self.page.locator("#stage").bounding_box(), self.size
        zoom = min((box["width"] - 2 * MARGIN) / width, (box["height"] - 2 * MARGIN) / height)
        return (
            box["x"] + box["width"] / 2 + zoom * (x + 0.5 - width / 2),
            box["y"] + box["height"] / 2 + zoom * (y + 0.5 - height / 2),
        )

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
        return self.saved()

    def click(self, key, *points):
        self.page.keyboard.press(key)
        for point in points:
            self.page.mouse.click(*self.place(*point))
        return self.saved()

    def drag(self, key, first, *others):
        self.page.keyboard.press(key)
        self.page.mouse.move(*self.place(*first))
        self.page.mouse.down()
        for point in others:
            self.page.mouse.move(*self.place(*point))
        self.page.mouse.up()
        return self.saved()

    def saved(self):
        self.page.wait_for_selector("#saved:not(:has-text('Saving'))", state="attached")
        return self

    def figure(self, name):
        return self.page.inner_text(f"#figures dt:text-is('{name}') + dd")

    def cut_off(self):
        too_wide = "all => all.filter(x => x.scrollWidth > x.clientWidth).map(x => x.id)"
        return self.page.eval_on_selector_all(
            "#top, footer, #hint, #side, #toolbox, #tools", too_wide
        )

    def cards(self, *names):
        """Wait until the gallery shows just these, from left to right."""
        self.until(
            """names => [...document.querySelectorAll('.card')]
                .sort((a, b) => a.offsetLeft - b.offsetLeft).map(a => a.title).join() == names""",
            ",".join(names),
        )

    def overlay(self, x, y, shown):
        self.until(
            """([x, y, shown]) => {
                const canvas = document.getElementById('overlay');
                const box = canvas.getBoundingClientRect();
                const pixel = canvas.getContext('2d').getImageData(x - box.x, y - box.y, 1, 1);
                return pixel.data[3] > 0 == shown;
            }""",
            [*self.place(x, y), shown],
        )

    def until(self, function, argument):
        """`wait_for_function` needs eval, which the page forbids."""
        for _ in range(1000):
            if self.page.evaluate(function, argument):
                return
            self.page.wait_for_timeout(20)
        pytest.fail(f"the page never showed {argument}")
