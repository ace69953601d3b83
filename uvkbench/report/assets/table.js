const PAGE_LENGTH = 50;
const OUTCOME_COLUMNS = ["status", "median_us", "flags"];
const TRAILING_COLUMNS = ["reason", "ci_low_us", "ci_high_us", "gbytes_per_s", "gops_per_s", "step_ns"];
const DRAWN = new Map([["flags", flagElements], ["error_map", errorMapElement]]);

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

// A filter is a button that adds its value to a name of the address, or takes it away.
function filterButton(name, value, text) {
  const button = element("button", { type: "button", className: "chip", name, value }, text);
  button.onclick = () => {
    const values = address.getAll(name);
    go({ [name]: values.includes(value) ? values.filter((other) => other !== value) : [...values, value], page: "", at: "rows" });
  };
  return button;
}

function startTable({ tables, devices }) {
  const stored = new Map(tables.rows.map((column) => [column.name, column]));
  const [names, software] = tables.names;
  const device = { ...names, name: "device" };
  const columns = [device, ...tables.rows.map((column) => (column.name === "device" ? { ...column, name: "device_name" } : column))];
  const named = new Map(columns.toReversed().map((column) => [column.name, column]));
  const axes = ["problem_axes", "tunable_axes"].flatMap((name) => wordsOf(stored.get(name).values.join(" ")));
  const varying = ["input", "gives_up", "backend", "timer", "clocks", "cache"].filter((name) => stored.get(name).values.length > 1);
  const mainNames = ["device", "benchmark", "variant", ...OUTCOME_COLUMNS, "label", ...axes, ...varying, ...TRAILING_COLUMNS];
  const main = [...new Set(mainNames)].map((name) => named.get(name));
  const kinds = {
    flagged: (row) => cellOf(stored.get("flags"), row) !== "",
    failed: (row) => isFailed({ status: cellOf(stored.get("status"), row) }),
    unsupported: (row) => cellOf(stored.get("status"), row) === "unsupported",
  };
  const everyRow = [...device.codes.keys()];
  let [found, rows] = [null, []];

  function refilter() {
    const text = address.get("search") ?? "";
    if (byId("search").value !== text) byId("search").value = text;
    for (const chip of document.querySelectorAll(".chip")) chip.ariaPressed = address.getAll(chip.name).includes(chip.value);
    const anyOf = (name, passes) => {
      const values = address.getAll(name);
      return (row) => !values.length || values.some((value) => passes(row, value));
    };
    const filters = [
      anyOf("show", (row, kind) => Object.hasOwn(kinds, kind) && kinds[kind](row)),
      anyOf("device", (row, name) => cellOf(device, row) === name),
      anyOf("only", (row, name) => cellOf(stored.get("benchmark"), row) === name),
    ];
    found = search(columns, main, text);
    rows = found.rows.filter((row) => filters.every((passes) => passes(row)));
    rows.sort((a, b) => cellOf(software, a) - cellOf(software, b));
    if (named.has(address.get("sort"))) sortedRows(rows, named.get(address.get("sort")), address.has("down") ? -1 : 1);
  }

  function heading(column) {
    const down = address.get("sort") === column.name && !address.has("down");
    const onclick = () => go({ sort: column.name, down: down ? "1" : "", page: "", at: "rows" });
    return element("button", { type: "button", value: column.name, onclick }, column.name);
  }

  function draw() {
    const lastPage = Math.max(Math.ceil(rows.length / PAGE_LENGTH), 1);
    const page = Math.min(Math.max(Math.trunc(address.get("page")) || 1, 1), lastPage);
    const first = (page - 1) * PAGE_LENGTH;
    const visible = rows.slice(first, first + PAGE_LENGTH);
    byId("all-columns").checked = address.has("columns");
    const wanted = new Set([...main, ...found.revealed(visible), ...(address.has("columns") ? columns : [])]);
    // The column that sorts stays, so that its button keeps the focus.
    const shown = [...wanted].filter((column) => column.name === address.get("sort") || visible.some((row) => cellOf(column, row) !== ""));
    const cell = (column, row) => (DRAWN.get(column.name) ?? cellText)(cellOf(column, row));
    const kind = (column) => (typeof column.values[0] === "number" ? "number" : column.name === "reason" ? "prose" : "");
    const table = tableElement(shown.map(heading), visible.map((row) => shown.map((column) => cell(column, row))), shown.map(kind));

    const buttonOf = (name) => [...table.querySelectorAll("th button")].find((button) => button.value === name);
    const focused = document.activeElement.closest("#table th button")?.value;
    byId("table").replaceChildren(table);
    buttonOf(address.get("sort"))?.parentNode.setAttribute("aria-sort", address.has("down") ? "descending" : "ascending");
    buttonOf(focused)?.focus({ preventScroll: true });

    const hidden = `${found.rows.length} ${found.rows.length === 1 ? "row is" : "rows are"} hidden by the filters`;
    const none = found.rows.length ? hidden : "No row matches";
    byId("count").textContent = visible.length ? `Rows ${first + 1} to ${first + visible.length} of ${rows.length}` : none;
    // A disabled button would lose the focus.
    for (const [id, to] of [["previous", page - 1], ["next", page + 1]]) {
      byId(id).ariaDisabled = to < 1 || to > lastPage;
      byId(id).onclick = () => to >= 1 && to <= lastPage && go({ page: to, at: "rows" });
    }
  }

  const count = (passes) => everyRow.filter(passes).length;
  byId("kinds").append(...Object.entries(kinds).map(([kind, passes]) => filterButton("show", kind, `${kind} (${count(passes)})`)));
  for (const name of devices) byId("device-filters").append(filterButton("device", name, name));
  for (const name of stored.get("benchmark").values.toSorted(naturalOrder)) byId("benchmark-filters").append(filterButton("only", name, name));
  byId("search").oninput = () => go({ search: byId("search").value, page: "", at: "rows" });
  byId("all-columns").onchange = () => go({ columns: byId("all-columns").checked ? "all" : "", at: "rows" });
  byId("clear").onclick = () => go({ show: "", device: "", only: "", page: "" });
  byId("download").onclick = () => downloadRows(tables.rows, rows);
  const filtering = ["search", "show", "device", "only", "sort", "down"];
  return [whenChanged(filtering, refilter), whenChanged([...filtering, "page", "columns"], draw)];
}
