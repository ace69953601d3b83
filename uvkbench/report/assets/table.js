// The table of all rows, with its search, filters, sorting, pages and download.
const PAGE_LENGTH = 50;
const OUTCOME_COLUMNS = ["status", "median_us", "verdict", "flags"];
const TRAILING_COLUMNS = ["reason", "ci_low_us", "ci_high_us", "gbytes_per_s", "gops_per_s", "step_ns"];
const EXACT = new Intl.NumberFormat("en", { maximumSignificantDigits: 17 });
const exactText = (value) => (typeof value === "number" ? EXACT.format(value) : String(value));
const DRAWN = new Map([["flags", flagElements], ["error_map", errorMapElement], ["reason", (text) => element("div", {}, ...prose(text))]]);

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

// `facts` has what the analysis added to each stored row, and `cells` gives a row's value in any column of either.
function startTable(storedColumns, facts, everyRow, cells) {
  const stored = new Map(storedColumns.map((column) => [column.name, column]));
  const added = [{ ...facts.get("target_name"), name: "device" }, facts.get("lanes"), facts.get("verdict")];
  const columns = [...added, ...storedColumns.map((column) => (column.name === "device" ? { ...column, name: "device_name" } : column))];
  // A benchmark's own axis may have the name of an added column, and then it is the one that counts.
  const named = new Map(columns.map((column) => [column.name, column]));
  const axes = new Set(["problem_axes", "tunable_axes"].flatMap((name) => wordsOf(stored.get(name).values.join(" "))));
  const varying = ["input", "gives_up", "backend", "timer", "clocks", "cache"].filter((name) => stored.get(name).values.length > 1);
  const mainNames = ["device", "benchmark", "variant", "local_size", "lanes", ...OUTCOME_COLUMNS, "label", ...axes, ...varying, ...TRAILING_COLUMNS];
  const main = distinct(mainNames).map((name) => named.get(name));
  const kinds = new Map([
    ["flagged", (row) => cells("flags", row) !== ""],
    ["failed", (row) => isFailed({ status: cells("status", row) })],
    ["unsupported", (row) => cells("status", row) === "unsupported"],
  ]);
  let [found, rows] = [null, []];

  // A chip adds its value to a name of the address, or takes it away.
  function chip(name, value) {
    const onclick = () => {
      const values = address.getAll(name);
      go({ [name]: values.includes(value) ? values.filter((other) => other !== value) : [...values, value], page: "", at: "rows" });
    };
    return element("button", { type: "button", className: "chip", name, value, onclick });
  }
  const chips = [...kinds.keys()].map((kind) => chip("show", kind));

  function refilter() {
    const text = address.get("search") ?? "";
    if (byId("search").value !== text) byId("search").value = text;
    for (const one of chips) {
      one.textContent = `${one.value} (${WHOLE.format(scope.rows.filter(kinds.get(one.value)).length)})`;
      one.setAttribute("aria-pressed", address.getAll("show").includes(one.value));
    }
    const shown = address.getAll("show").filter((kind) => kinds.has(kind));
    const cause = Number(address.get("cause"));
    const example = cause > 0 ? everyRow.find((row) => cells("cause", row) === cause) : undefined;
    byId("kinds").querySelector("[name=cause]")?.remove();
    if (example !== undefined) {
      const one = byId("kinds").appendChild(chip("cause", address.get("cause")));
      one.append(...prose(`one reason: ${cells("reason", example).split("\n")[0].replace(/(?<=^.{60}).+/, "…")}`));
      one.setAttribute("aria-pressed", true);
    }
    const ignored = (name, isKnown) => address.getAll(name).filter((value) => value && !isKnown(value)).map((value) => `The table does not understand “${name}=${value}” in the address, so it ignores that part.`);
    notify("table", [...ignored("show", (kind) => kinds.has(kind)), ...ignored("cause", () => example !== undefined), ...ignored("sort", (name) => named.has(name))]);

    found = search(columns, main, text, scope.rows);
    const isShown = (row) => !shown.length || shown.some((kind) => kinds.get(kind)(row));
    rows = found.rows.filter((row) => isShown(row) && (example === undefined || cells("cause", row) === cause));
    rows.sort((a, b) => cells("software", a) - cells("software", b));
    if (named.has(address.get("sort"))) sortedRows(rows, named.get(address.get("sort")), address.has("down") ? -1 : 1);
  }

  function heading(name) {
    const down = address.get("sort") === name && !address.has("down");
    return element("button", { type: "button", value: name, onclick: () => go({ sort: name, down: down ? "1" : "", page: "", at: "rows" }) }, name);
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
    const cell = (column, row) => (cellOf(column, row) === "" ? "" : (DRAWN.get(column.name) ?? (axes.has(column.name) ? exactText : cellText))(cellOf(column, row)));
    const kind = (column) => (typeof column.values[0] === "number" ? "number" : column.name === "reason" ? "long" : "");
    const lines = visible.map((row) => shown.map((column) => cell(column, row)));
    const table = tableElement(shown.map((column) => column.name), lines, shown.map(kind), heading);

    const buttonOf = (name) => [...table.querySelectorAll("th button")].find((button) => button.value === name);
    const focused = document.activeElement.closest("#table th button")?.value;
    byId("table").replaceChildren(table);
    byId("table").scrollTop = 0;
    buttonOf(address.get("sort"))?.parentNode.setAttribute("aria-sort", address.has("down") ? "descending" : "ascending");
    buttonOf(focused)?.focus({ preventScroll: true });

    const hidden = `${counted(found.rows.length, "row")} ${found.rows.length === 1 ? "is" : "are"} hidden by the filters`;
    const none = found.rows.length ? hidden : `No row matches${scope.rows.length < everyRow.length ? " for this benchmark and device" : ""}`;
    const [from, to, all] = [first + 1, first + visible.length, rows.length].map(WHOLE.format);
    byId("count").textContent = visible.length ? `Rows ${from} to ${to} of ${all}` : none;
    // A disabled button would lose the focus.
    for (const [id, to] of [["previous", page - 1], ["next", page + 1]]) {
      byId(id).ariaDisabled = to < 1 || to > lastPage;
      byId(id).onclick = () => to >= 1 && to <= lastPage && go({ page: to, at: "rows" });
    }
  }

  byId("kinds").append(...chips);
  byId("search").oninput = () => go({ search: byId("search").value, page: "", at: "rows" }, "typing");
  byId("all-columns").onchange = () => go({ columns: byId("all-columns").checked ? "all" : "", at: "rows" });
  byId("download").onclick = () => downloadRows(storedColumns, rows);
  // A browser leaves a focused control where it is if any of it is in the box, even under the fixed columns.
  byId("table").addEventListener("focusin", ({ target }) => {
    if (target.closest("tr > :nth-child(n + 2)") && target.matches(":focus-visible")) target.scrollIntoView({ block: "nearest", inline: "nearest" });
  });
  const filtering = [...SCOPE, "search", "show", "cause", "sort", "down"];
  return [whenChanged(filtering, refilter), whenChanged([...filtering, "page", "columns"], draw)];
}
