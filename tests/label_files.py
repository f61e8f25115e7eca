"""One small field, labelled as each tool would save it. A writer returns files by their path."""

import base64
import io
import json

import numpy as np
from PIL import Image

HEIGHT, WIDTH = 40, 50
# Each plant is a class, and a square's left, top and side.
PLANTS = {
    "a": [("crop", 5, 4, 10), ("crop", 30, 20, 10), ("weed", 5, 28, 5)],
    "b": [("crop", 20, 8, 20), ("weed", 5, 30, 5)],
    "c": [("crop", 10, 10, 10)],
}
NAMES = ["crop", "weed"]
SPLITS = {"a": "train", "b": "train", "c": "val"}


def png(array, palette=None):
    image, buffer = Image.fromarray(array), io.BytesIO()
    if palette:
        image.putpalette(palette)
    image.save(buffer, "PNG")
    return buffer.getvalue()


def photo(name):
    return png(np.full((HEIGHT, WIDTH, 3), sum(name.encode()) % 200, np.uint8))


def photos(pattern="{}.png"):
    return {pattern.format(name, split=SPLITS[name]): photo(name) for name in PLANTS}


def truth(name):
    """Semantics and plant ids."""
    semantics, plants = np.zeros((2, HEIGHT, WIDTH), np.uint8)
    for number, (kind, x, y, side) in enumerate(PLANTS[name], 1):
        semantics[y : y + side, x : x + side] = NAMES.index(kind) + 1
        plants[y : y + side, x : x + side] = number
    return semantics, plants


def square(x, y, side):
    return [[x, y], [x + side, y], [x + side, y + side], [x, y + side]]


def runs(flat):
    edges = np.flatnonzero(np.diff(flat, prepend=False, append=not flat[-1]))
    return np.diff(edges, prepend=0).tolist()


def write(files, folder):
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(as_bytes(content))


def as_bytes(content):
    text = json.dumps(content) if isinstance(content, dict | list) else content
    return text.encode() if isinstance(text, str) else text


def coco(geometry="polygon"):
    annotations = []
    for image, name in enumerate(PLANTS, 1):
        for number, (kind, x, y, side) in enumerate(PLANTS[name], 1):
            counts = runs((truth(name)[1] == number).ravel("F"))
            outline = {
                "polygon": [np.ravel(square(x, y, side)).tolist()],
                "mask": {"size": [HEIGHT, WIDTH], "counts": counts},
            }
            entry = {
                "id": len(annotations) + 1,
                "image_id": image,
                "category_id": NAMES.index(kind),
            }
            entry |= {"segmentation": outline.get(geometry, []), "iscrowd": int(geometry == "mask")}
            point = {"keypoints": [x + side / 2, y + side / 2, 2]}
            annotations.append(
                entry | (point if geometry == "point" else {"bbox": [x, y, side, side]})
            )
    images = [
        {"id": number, "file_name": f"{name}.png", "height": HEIGHT, "width": WIDTH}
        for number, name in enumerate(PLANTS, 1)
    ]
    categories = [{"id": number, "name": name} for number, name in enumerate(NAMES)]
    content = {"images": images, "categories": categories, "annotations": annotations}
    return photos() | {"export.json": content}


def labelme(geometry="polygon"):
    def shape(kind, x, y, side):
        ends = [[x, y], [x + side - 1, y + side - 1]]
        patch = base64.b64encode(png(np.ones((side, side), np.uint8))).decode()
        return {"label": kind, "group_id": None} | {
            "polygon": {"shape_type": "polygon", "points": square(x, y, side - 1)},
            "mask": {"shape_type": "mask", "points": ends, "mask": patch},
            "box": {"shape_type": "rectangle", "points": ends},
            "point": {"shape_type": "point", "points": [[x + side / 2, y + side / 2]]},
        }[geometry]

    size = {"imageHeight": HEIGHT, "imageWidth": WIDTH}
    return photos() | {
        f"{name}.json": {"shapes": [shape(*p) for p in plants], "imagePath": f"{name}.png"} | size
        for name, plants in PLANTS.items()
    }


def cvat(geometry="polygon"):
    def shape(kind, x, y, side):
        points = ";".join(f"{a},{b}" for a, b in square(x, y, side))
        return {
            "polygon": f'<polygon label="{kind}" points="{points}"/>',
            "mask": f'<mask label="{kind}" rle="0, {side**2}" left="{x}" top="{y}" '
            f'width="{side}" height="{side}"/>',
            "box": f'<box label="{kind}" xtl="{x}" ytl="{y}" xbr="{x + side}" ybr="{y + side}"/>',
            "point": f'<points label="{kind}" points="{x + side / 2},{y + side / 2}"/>',
        }[geometry]

    images = "".join(
        f'<image name="{name}.png" subset="{SPLITS[name]}" width="{WIDTH}" height="{HEIGHT}">'
        f'<tag label="sunny"/>{"".join(shape(*plant) for plant in plants)}</image>'
        for name, plants in PLANTS.items()
    )
    return photos("images/{split}/{}.png") | {
        "annotations.xml": f"<annotations>{images}</annotations>"
    }


def brush(mask):
    bits = f"{mask.size * 4:032b}{7:05b}" + "".join(f"{width - 1:04b}" for width in (3, 4, 8, 16))
    for index, length in enumerate(runs(np.repeat(mask.ravel(), 4))):
        for start in range(0, length, 2**16):
            bits += f"111{min(length - start, 2**16) - 1:016b}{index % 2 * 255:08b}"
    return np.packbits([int(bit) for bit in bits]).tolist()


def label_studio(geometry="polygon", minimal=False):
    def value(name, number, kind, x, y, side):
        across, down = 100 / WIDTH, 100 / HEIGHT
        points = [[a * across, b * down] for a, b in square(x, y, side)]
        box = {"x": x * across, "y": y * down, "width": side * across, "height": side * down}
        centre = {"x": (x + side / 2) * across, "y": (y + side / 2) * down, "width": 0.3}
        return {
            "polygon": {"points": points, "polygonlabels": [kind]},
            "mask": {"rle": brush(truth(name)[1] == number), "brushlabels": [kind]},
            "box": box | {"rotation": 0, "rectanglelabels": [kind]},
            "point": centre | {"keypointlabels": [kind]},
        }[geometry]

    tasks, size = [], {"original_width": WIDTH, "original_height": HEIGHT}
    for name, plants in PLANTS.items():
        image = {"image": f"/data/upload/7/3f9c1e07-{name}.png"}
        values = [value(name, number, *plant) for number, plant in enumerate(plants, 1)]
        results = [{"id": f"r{number}", "value": v} | size for number, v in enumerate(values)]
        annotations = [{"result": results}, {"result": [], "was_cancelled": True}]
        short = image | {"label": [v | size for v in values], "annotator": 1}
        tasks.append(short if minimal else {"data": image, "annotations": annotations})
    return photos() | {"project.json": tasks}


def voc(geometry="mask", colour_list=True):
    files = photos("JPEGImages/{}.png")
    for split in ("train", "val"):
        names = (name for name in PLANTS if SPLITS[name] == split)
        files[f"ImageSets/Segmentation/{split}.txt"] = "\n".join(names)
    for name, plants in PLANTS.items():
        objects = "".join(
            f"<object><name>{kind}</name><bndbox><xmin>{x}</xmin><ymin>{y}</ymin>"
            f"<xmax>{x + side}</xmax><ymax>{y + side}</ymax></bndbox></object>"
            for kind, x, y, side in plants
        )
        size = f"<size><width>{WIDTH}</width><height>{HEIGHT}</height></size>"
        files[f"Annotations/{name}.xml"] = (
            f"<annotation><filename>{name}.png</filename>{size}{objects}</annotation>"
        )
        if geometry == "mask":
            palette = [0, 0, 0, 128, 0, 0, 0, 128, 0, 128, 128, 0, *[0] * 753, 224, 224, 192]
            for kind, array in zip(("Class", "Object"), truth(name), strict=True):
                files[f"Segmentation{kind}/{name}.png"] = png(array, palette)
    if colour_list:
        return files | {"labelmap.txt": "# label:rgb\nweed:0,128,0::\ncrop:128,0,0::\n"}
    return files | {"class_names.txt": "_background_\ncrop\nweed"}


def yolo(geometry="polygon"):
    def line(kind, x, y, side):
        box = [[x + side / 2, y + side / 2], [side, side]]
        points = np.divide(square(x, y, side) if geometry == "polygon" else box, [WIDTH, HEIGHT])
        return " ".join(map(str, [NAMES.index(kind), *points.ravel().tolist()])) + "\n"

    labels = {
        f"labels/{SPLITS[name]}/{name}.txt": "".join(line(*plant) for plant in plants)
        for name, plants in PLANTS.items()
    }
    description = "train: images/train\nval: images/val\nnames:\n  0: crop\n  1: weed\n"
    return photos("images/{split}/{}.png") | labels | {"data.yaml": description}


def table(geometry="point"):
    lines = ["image,class," + ("x,y" if geometry == "point" else "xmin,ymin,xmax,ymax")]
    for name, plants in PLANTS.items():
        for kind, x, y, side in plants:
            place = (
                [x + side / 2, y + side / 2] if geometry == "point" else [x, y, x + side, y + side]
            )
            lines.append(",".join(map(str, [f"{name}.png", kind, *place])))
    return photos() | {"plants.csv": "\n".join(lines)}


def rasters(_geometry="mask"):
    files = photos("images/{}.png")
    for name in PLANTS:
        for layer, array in zip(("semantics", "plant_instances"), truth(name), strict=True):
            files[f"{layer}/{name}.png"] = png(array)
    return files


EVERY_KIND = ("polygon", "mask", "box", "point")
GEOMETRIES = {
    coco: EVERY_KIND,
    labelme: EVERY_KIND,
    cvat: EVERY_KIND,
    label_studio: EVERY_KIND,
    voc: ("mask", "box"),
    yolo: ("polygon", "box"),
    table: ("point", "box"),
    rasters: ("mask",),
}
