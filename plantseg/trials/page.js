// Finds plots: a table of them all to search and sort, marks on the heat maps, and tooltips.

const PAGE = 100; // rows of the table at a time
const byId = (id) => document.getElementById(id);
const trial = JSON.parse(byId("trial").textContent);
const [search, table, tip] = ["plot-search", "plot-table", "plot-tip"].map(byId);

const plain = (text) => text.normalize("NFC").toLowerCase().trim();
const spelt = (value) => String(value ?? "—");
const several = trial.flights.length > 1;
const columns = [...trial.columns, ...(several ? ["image"] : []), ...trial.measured];

function rowOf(plot, flight, figures) {
  const own = [...trial.plots[plot - 1], ...(several ? [trial.flights[flight]?.title] : [])];
  const words = plain([...own, figures.at(-1)].join("\n")); // the last are its flags
  return { plot, flight, cells: [...own, ...figures], words };
}

// A row for each plot in each flight, or one if no flight shows it.
const rows = trial.flights.flatMap(({ rows }, flight) =>
  rows.map(([plot, ...figures]) => rowOf(plot, flight, figures)),
);
const imaged = new Set(rows.map((row) => row.plot));
for (let plot = 1; plot <= trial.plots.length; plot++) {
  if (!imaged.has(plot)) rows.push(rowOf(plot, null, trial.measured.map(() => null)));
}
rows.sort((a, b) => a.plot - b.plot);

let found = rows;
let chosen = null; // the plot that the cross is on

function find() {
  const query = plain(search.value);
  const words = query.split(/\s+/);
  const isNamed = (row) => query !== "" && plain(row.cells[0]) === query;
  found = rows.filter((row) => words.every((word) => row.words.includes(word)));
  found.sort((a, b) => isNamed(b) - isNamed(a));
  const count = new Set(found.map((row) => row.plot)).size;
  chosen = count === 1 || found.some(isNamed) ? found[0].plot : null;
  byId("plot-count").value = `${count} of ${trial.plots.length} plots`;
  table.tBodies[0].replaceChildren();
  listMore();
  mark();
}

function listMore() {
  const body = table.tBodies[0];
  for (const row of found.slice(body.rows.length, body.rows.length + PAGE)) {
    const line = body.insertRow();
    for (const cell of row.cells) line.insertCell().textContent = spelt(cell);
    line.onclick = () => {
      chosen = row.plot;
      mark();
    };
  }
  byId("plot-more").hidden = body.rows.length === found.length;
}

function sortBy(column, heading) {
  const falling = heading.ariaSort !== "descending";
  for (const other of table.tHead.rows[0].cells) other.ariaSort = null;
  heading.ariaSort = falling ? "descending" : "ascending";
  const { compare } = new Intl.Collator(undefined, { numeric: true });
  rows.sort(({ cells: { [column]: a } }, { cells: { [column]: b } }) => {
    if (a == null || b == null) return (a == null) - (b == null);
    return (falling ? -1 : 1) * (typeof a === "number" ? a - b : compare(a, b));
  });
  find();
}

function mark() {
  const plots = new Set(search.value.trim() ? found.map((row) => row.plot) : []).add(chosen);
  const paths = trial.outlines.filter(([plot]) => plots.has(plot)).map(([, path]) => path);
  for (const map of document.querySelectorAll(".tabs > :checked + label + section svg")) {
    const [marks, cross] = map.querySelectorAll(".mark");
    marks.setAttribute("d", trial.outlines.find(([plot]) => plot === chosen)?.[1] ?? "");
    const { x, y, width: w, height: h } = marks.getBBox();
    const lines = `M0 ${y + h / 2}H${x}m${w} 0H9999M${x + w / 2} 0V${y}m0 ${h}V9999`;
    cross.setAttribute("d", w || h ? lines : "");
    marks.setAttribute("d", paths.join(""));
  }
}

const canvas = document.createElement("canvas").getContext("2d");
let shapes; // made when the pointer first comes over a map

function describe(map, event) {
  shapes ??= trial.outlines.map(([plot, path]) => [plot, new Path2D(path)]);
  const { x, y } = new DOMPoint(event.x, event.y).matrixTransform(map.getScreenCTM().inverse());
  const plots = shapes.filter(([, shape]) => canvas.isPointInPath(shape, x, y)).reverse();
  tip.hidden = !plots.length;
  if (tip.hidden) return;
  const { figure, flight } = map.dataset;
  // The pots of several trays lie in one place, and the flight has only one tray's.
  const own = rows.filter((row) => row.flight === Number(flight));
  const row = plots.map(([plot]) => own.find((row) => row.plot === plot)).find(Boolean);
  const cells = row?.cells ?? trial.plots[plots[0][0] - 1];
  const shown = [...trial.columns, figure, "imaged_fraction", "flags"];
  tip.textContent = columns
    .map((name, index) => [name, cells[index]])
    .filter(([name, cell]) => shown.includes(name) && cell !== "")
    .map(([name, cell]) => `${name}: ${spelt(cell)}`)
    .join("\n");
  tip.style.left = `${Math.min(event.x + 14, innerWidth - tip.offsetWidth - 20)}px`;
  tip.style.top = `${Math.min(event.y + 14, innerHeight - tip.offsetHeight)}px`;
}

columns.forEach((name, column) => {
  const heading = table.tHead.rows[0].appendChild(document.createElement("th"));
  const button = heading.appendChild(document.createElement("button"));
  button.textContent = name;
  button.onclick = () => sortBy(column, heading);
});
for (const map of document.querySelectorAll(".flights svg")) {
  map.onpointermove = map.onpointerdown = (event) => describe(map, event);
  map.onmouseleave = () => (tip.hidden = true);
}
for (const tab of document.querySelectorAll(".tabs > input")) tab.onchange = mark;
search.oninput = find;
byId("plot-more").onclick = listMore;
byId("finder").hidden = false;
find();
