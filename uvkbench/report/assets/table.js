const PAGE_LENGTH = 50;
const LEADING_COLUMNS = ["device", "label", "benchmark"];
const TRAILING_COLUMNS = ["status", "median_us", "ci_low_us", "ci_high_us", "gbytes_per_s", "gops_per_s", "step_ns", "flags", "reason"];

// A column holds its distinct values and each row's code, so a filter or a sort looks at each value once.
const cellOf = (column, row) => column.values[column.codes[row]] ?? "";

function csvCell(value) {
  if (typeof value !== "string") return value;
  // The same guard as in results.csv: a spreadsheet must not run the text as a formula.
  const text = /^[=+\-@\t\r\n']/.test(value) ? `'${value}` : value;
  return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function downloadRows(columns, rows) {
  const lines = [columns.map((column) => column.name), ...rows.map((row) => columns.map((column) => cellOf(column, row)))];
  const file = new Blob(lines.map((cells) => `${cells.map(csvCell).join(",")}\r\n`), { type: "text/csv" });
  element("a", { href: URL.createObjectURL(file), download: "results.csv" }).click();
}

// A test of a row for one word of the search: `name=value` exactly, or else part of any cell.
function wordFilter(columns, word) {
  const [name, value] = word.split("=");
  const named = value === undefined ? [] : columns.filter((column) => column.name.toLowerCase() === name);
  const matches = named.length ? (text) => text === value : (text) => text.includes(word);
  const hits = (named.length ? named : columns)
    .map((column) => [column.codes, column.values.map((cell) => matches(String(cell).toLowerCase()))])
    .filter(([, found]) => found.includes(true));
  return (row) => hits.some(([codes, found]) => found[codes[row]]);
}

function sortedRows(rows, column, direction) {
  const compare = (a, b) => (typeof a === "number" && typeof b === "number" ? a - b : naturalOrder(a, b));
  const ordered = column.values.filter((value) => value !== "").sort(compare);
  const places = new Map(ordered.map((value, place) => [value, place * direction]));
  const placeOf = column.values.map((value) => places.get(value));
  // Empty cells come last in both directions.
  const key = (row) => placeOf[column.codes[row]] ?? ordered.length;
  return rows.sort((a, b) => key(a) - key(b));
}

function startTable(columns) {
  const named = new Map(columns.map((column) => [column.name, column]));
  const filled = columns.filter((column) => column.values.some((value) => value !== ""));
  const axes = ["problem_axes", "tunable_axes"].flatMap((name) => named.get(name).values.join(" ").split(" "));
  const varying = ["input", "backend", "timer", "clocks", "cache"].filter((name) => named.get(name).values.length > 1);
  const mainNames = new Set([...LEADING_COLUMNS, ...axes, ...varying, ...TRAILING_COLUMNS]);
  const main = [...mainNames].map((name) => named.get(name)).filter((column) => filled.includes(column));
  const selects = [...document.querySelectorAll("select[data-filter]")];
  const state = { rows: [], first: 0, sortColumn: null, direction: 1 };

  function sortBy(column) {
    state.direction = state.sortColumn === column ? -state.direction : 1;
    state.sortColumn = column;
    refilter();
  }

  function draw() {
    const shown = byId("all-columns").checked ? filled : main;
    const rows = state.rows.slice(state.first, state.first + PAGE_LENGTH);
    const text = (value) => (typeof value === "number" && !Number.isInteger(value) ? figure(value) : String(value));
    const table = tableElement(
      shown.map((column) => element("button", { type: "button", onclick: () => sortBy(column) }, column.name)),
      rows.map((row) => shown.map((column) => text(cellOf(column, row)))),
      shown.map((column) => typeof column.values[0] === "number"),
    );
    const sortedHeading = table.querySelectorAll("th")[shown.indexOf(state.sortColumn)];
    sortedHeading?.setAttribute("aria-sort", state.direction > 0 ? "ascending" : "descending");
    byId("table").replaceChildren(table);
    const last = state.first + rows.length;
    byId("count").textContent = rows.length ? `Rows ${state.first + 1} to ${last} of ${state.rows.length}` : "No row matches";
    byId("previous").disabled = state.first === 0;
    byId("next").disabled = last === state.rows.length;
  }

  function refilter() {
    const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
    const filters = words.map((word) => wordFilter(byId("all-columns").checked ? filled : main, word));
    for (const select of selects.filter(({ value }) => value !== "")) {
      const [codes, code] = [named.get(select.dataset.filter).codes, Number(select.value)];
      filters.push((row) => codes[row] === code);
    }
    const rows = [...columns[0].codes.keys()].filter((row) => filters.every((passes) => passes(row)));
    state.rows = state.sortColumn ? sortedRows(rows, state.sortColumn, state.direction) : rows;
    state.first = 0;
    draw();
  }

  function turnPage(pages) {
    state.first += pages * PAGE_LENGTH;
    draw();
  }

  for (const select of selects) setOptions(select, [["", "all"], ...named.get(select.dataset.filter).values.entries()]);
  for (const control of [...selects, byId("search"), byId("all-columns")]) control.oninput = refilter;
  byId("previous").onclick = () => turnPage(-1);
  byId("next").onclick = () => turnPage(1);
  byId("download").onclick = () => downloadRows(columns, state.rows);
  refilter();
}
