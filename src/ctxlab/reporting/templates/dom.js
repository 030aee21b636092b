// What the grid and a cell's detail share. Users' text only ever enters the page as text nodes.

const byId = (id) => document.getElementById(id);
const index = JSON.parse(byId("index").textContent);
const nameOf = (column, cell) => index.names[column][index[column][cell]];
const number = (value) => value.toLocaleString("en", { maximumSignificantDigits: 9 });

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter((child) => child !== null && child !== false));
  return element;
}

// 0% and 100% are kept for scores that are exactly that.
function percent(score) {
  const rounded = Math.round(score * 100);
  return `${score > 0 && score < 1 ? Math.min(99, Math.max(1, rounded)) : rounded}%`;
}

// A score, or else the status that says why there is none.
function outcome(cell) {
  const status = nameOf("status", cell);
  return status === "graded" ? percent(index.score[cell]) : status;
}

const cellsOfTask = index.names.task.map(() => []);
index.task.forEach((task, cell) => cellsOfTask[task].push(cell));

// The repeats of one task, reader and condition.
function cellsAt(task, reader, condition) {
  return cellsOfTask[task].filter(
    (cell) => index.reader[cell] === reader && index.condition[cell] === condition,
  );
}
