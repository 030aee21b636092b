
// The task × condition grid, a page at a time, so that its size does not matter.

const PAGE_TASKS = 25;
const { task: tasks, reader: readers, condition: conditions } = index.names;
const FILTERS = {
  all: () => true,
  differs: (task) => index.differs[task],
  missing: (task) => cellsOfTask[task].some((cell) => index.score[cell] === null),
  harmful: (task) => cellsOfTask[task].some((cell) => index.harmful[cell]),
};
let matches = [], first = 0;

function box(task, reader, condition) {
  const cells = cellsAt(task, reader, condition);
  if (cells.length === 0) return "";
  const scores = cells.map((cell) => index.score[cell]).filter((score) => score !== null);
  const missing = cells.find((cell) => index.score[cell] === null);
  const harmful = cells.find((cell) => index.harmful[cell]);
  const button = make("button", {
    title: `${tasks[task]} · ${conditions[condition]} · ${readers[reader]}`,
    onclick: () => show(harmful ?? missing ?? cells[0]),
  });
  if (scores.length === 0) {
    button.append(outcome(missing));
    button.className = `unscored ${outcome(missing)}`;
  } else {
    const mean = scores.reduce((sum, score) => sum + score) / scores.length;
    button.append(percent(mean), missing === undefined ? "" : "*");
    button.style.setProperty("--score", `${mean * 100}%`);
    button.classList.toggle("high", mean > 0.6);
  }
  if (harmful !== undefined) button.append(make("span", { className: "harm" }, "▲"));
  return button;
}

// A column for each condition of each reader.
function columns(tag, content) {
  return readers.flatMap((_, reader) =>
    conditions.map((_, condition) => make(tag, { className: condition ? "" : "first" }, content(reader, condition))),
  );
}

function row(task) {
  const control = index.control[task] === 1 && make("span", { className: "tag" }, "control");
  const name = make("th", { scope: "row", title: tasks[task] }, tasks[task], " ", control);
  return make("tr", {}, name, columns("td", (reader, condition) => box(task, reader, condition)));
}

function draw(from) {
  first = from;
  const page = matches.slice(first, first + PAGE_TASKS), last = first + page.length;
  const groups = readers.map((name) => make("th", { colSpan: conditions.length, className: "first" }, `Reader ${name}`));
  const names = columns("th", (_, condition) => conditions[condition]);
  byId("grid").replaceChildren(
    make("thead", {}, make("tr", {}, make("td", {}), groups), make("tr", {}, make("td", {}), names)),
    make("tbody", {}, page.map(row)),
  );
  byId("count").textContent = page.length
    ? `Tasks ${number(first + 1)} to ${number(last)} of ${number(matches.length)}`
    : "No task matches.";
  byId("previous").disabled = first === 0;
  byId("next").disabled = last === matches.length;
  byId("previous").hidden = byId("next").hidden = matches.length <= PAGE_TASKS;
}

function narrow() {
  const wanted = byId("search").value.trim().toLowerCase(), passes = FILTERS[byId("filter").value];
  matches = [...tasks.keys()].filter((task) => tasks[task].toLowerCase().includes(wanted) && passes(task));
  draw(0);
}

byId("search").oninput = byId("filter").onchange = narrow;
byId("previous").onclick = () => draw(first - PAGE_TASKS);
byId("next").onclick = () => draw(first + PAGE_TASKS);
narrow();
