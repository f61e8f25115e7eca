// Starts the page. The address's hash is the number of the image on show, or empty for the gallery.

import { remember } from "./address.js";
import { get, pause } from "./api.js";
import { byId, icon } from "./dom.js";
import { Filters } from "./filters.js";
import { Gallery } from "./gallery.js";
import { showFolder, showProblem } from "./header.js";
import { bindKeys } from "./keys.js";
import { Teach } from "./teach.js";
import { isWatchingTraining, showTraining } from "./train.js";
import { Viewer } from "./viewer.js";

const POLL = 1500; // milliseconds; a long list is fetched less often
const QUICK_POLL = 400; // while the person waits for something

const gallery = new Gallery();
const viewer = new Viewer(() => refresh());
const teach = new Teach(viewer, gallery);
const filters = new Filters(async () => {
  remember(filters.values);
  await gallery.load(filters.values);
  gallery.scrollTo(0);
});
let listed; // the folder's revision when the gallery was loaded

async function refresh() {
  try {
    const [folder, learning] = await Promise.all([get("folder"), get("learning")]);
    showFolder(folder);
    teach.offer(learning.teaches);
    await showTraining(folder, learning);
    filters.show(folder);
    if (byId("viewer").hidden && folder.revision !== listed) {
      await gallery.load(filters.values);
      listed = folder.revision;
    }
    // The image in the address may have been missing from the list that was there before.
    if (byId("viewer").hidden && location.hash) route();
    await teach.refresh();
    await viewer.refresh();
  } catch (error) {
    showProblem(error.message);
  }
}

function route() {
  remember(filters.values); // the browser's Back button brings an older address
  const index = gallery.images.findIndex(({ number }) => `#${number}` === location.hash);
  const wasViewing = !byId("viewer").hidden;
  byId("viewer").hidden = index < 0;
  byId("gallery").hidden = index >= 0;
  if (index >= 0) {
    gallery.draw();
    viewer.open(gallery.images, index);
  } else if (wasViewing) {
    viewer.close();
    gallery.scrollTo(viewer.index);
    refresh();
  }
}

for (const control of document.querySelectorAll("[data-icon]")) {
  control.prepend(icon(control.dataset.icon));
}
bindKeys(viewer, teach, {
  onSearch: () => filters.focusSearch(),
  // A barcode scanner presses Enter before the list has followed what it typed.
  onFirst: async () => {
    const [first] = await gallery.load(filters.values);
    if (!first) return;
    document.activeElement.blur();
    location.hash = first.number;
  },
  onPage: (pages) => gallery.turn(pages),
});
addEventListener("hashchange", route);
await refresh();
for (;;) {
  await pause((teach.isBusy || isWatchingTraining() ? QUICK_POLL : POLL) + gallery.images.length / 20);
  if (!document.hidden) await refresh();
}
