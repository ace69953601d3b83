// The subgroup-size grid: for each variant, devices and their subgroup sizes against local_size.
// Every cell is measured against one time, the least in the grid, so shades and ratios can be read in any direction.
const SHADE_LIMITS = [1.05, 1.2, 1.5, 2, 4, 16, 64];
const MARKS = { best: "★", tied: "=", "too noisy to tell": "?" };
// In pixels: the least and the most that a line's name takes, and the least that a cell needs.
const NAME_WIDTHS = [130, 270];
const CELL_WIDTH = 66;

function sizeCell(place, size, cases, least) {
  if (!cases) return element("td", {});
  const item = fastest(cases);
  const failed = cases.find(isFailed);
  const pick = cases.find((other) => other.is_pick);
  // A time that was not verified is not measured against one that was.
  const ratio = item && isProven(item) === isProven(least) ? (item.median_us === least.median_us ? 1 : item.median_us / least.median_us) : NaN;
  const remarks = [];
  if (pick) remarks.push(pick === item ? "pick" : `pick ${figure(pick.median_us)} µs`);
  if (item && failed) remarks.push(`+${failed.status}`);
  const time = item ? `${MARKS[item.verdict] ?? ""}${figure(item.median_us)}${item.flags ? "!" : ""}` : (failed?.status ?? (cases.some((other) => other.status === "ok") ? "no time" : "n/a"));
  const times = Number.isFinite(ratio) ? `${figure(ratio)}×` : "";
  const unit = item ? element("span", { className: "unit" }, " µs") : "";
  const lines = [element("b", {}, time), unit, ...[times, remarks.join(" ")].filter(Boolean).flatMap((text) => [" ", element("small", {}, text)])];
  const button = element("button", { type: "button", onclick: () => toggleCell(button, place, cases) }, ...lines);
  button.ariaLabel = [place, button.textContent, item?.verdict, item?.flags && `flagged ${item.flags}`].filter(Boolean).join(", ");
  button.setAttribute("aria-expanded", false);
  button.dataset.size = size;
  const shade = item && isProven(item) ? `shade${SHADE_LIMITS.filter((limit) => ratio > limit).length}` : failed ? "failed" : "blank";
  return element("td", { className: pick ? `${shade} pick` : shade }, button);
}

function variantLines(variant, note, cases, sizes, least) {
  const title = element("th", { colSpan: sizes.length + 1, scope: "rowgroup" }, element("code", {}, variant), " ", element("small", {}, ...prose(note ?? "")));
  const used = new Set(cases.map((item) => item.local_size_text));
  const lines = linesOf(cases).map((line) => {
    const [name, bySize] = [lineName(line[0]), groupBy(line, (item) => item.local_size_text)];
    const cells = sizes.map((size) => {
      const cell = sizeCell([variant, name, size && `local_size=${size}`].filter(Boolean).join(", "), size, bySize.get(size), least);
      cell.classList.toggle("unused", !used.has(size));
      return cell;
    });
    return element("tr", {}, element("th", { className: "device", scope: "row" }, name), ...cells);
  });
  return element("tbody", {}, ...(variant ? [element("tr", { className: "variant" }, title)] : []), ...lines);
}

function sizesTable(cases, notes, least) {
  const sizes = distinct(cases.map((item) => item.local_size_text)).sort(naturalOrder);
  // The pick's variant leads, and then those that come nearest to the best of a real device.
  const hasGpu = cases.some((item) => !item.software && isTimed(item));
  const promise = (group) => {
    if (group.some((item) => item.is_pick)) return 0;
    const counting = group.filter((item) => isProven(item) && !(hasGpu && item.software));
    return counting.reduce((lowest, item) => Math.min(lowest, item.slowdown ?? lowest), Number.MAX_VALUE);
  };
  const variants = [...groupBy(cases, (item) => item.variant)].sort(([, a], [, b]) => promise(a) - promise(b));
  const heading = (text, more) => element("th", { scope: "col", ...more }, text);
  const head = element(
    "thead",
    {},
    element("tr", {}, heading("device and subgroup size", { rowSpan: sizes.some(Boolean) ? 2 : 1, className: "device" }), heading(sizes.some(Boolean) ? "median µs at each local_size" : "median µs", { colSpan: sizes.length })),
    element("tr", { className: "sizes", hidden: !sizes.some(Boolean) }, ...sizes.map((size) => heading(size || "none"))),
  );
  return element("table", {}, head, ...variants.map(([variant, group]) => variantLines(variant, notes?.get(variant), group, sizes, least)));
}

// `widths` has the remarks on which subgroup size is fastest, for the devices that ran at several.
function drawGrid(cases, notes, widths = []) {
  const first = fastest(cases);
  const place = first && `${lineName(first)}${first.local_size_text ? ` at local_size=${first.local_size_text}` : ""}`;
  const least = first && `${figure(first.median_us)} µs`;
  const time = first && isProven(first) && cases.some(isUnproven) ? "verified time" : "time";
  const lead = first ? `The least ${time} here is ${least}, on ${place}.` : "No case here has a time.";
  const isSaid = first && remarkTexts(widths.filter(([, byDevice]) => Object.hasOwn(byDevice, first.target_name))).length > 0;
  byId("widths").replaceChildren(...(isSaid ? [] : [paragraph(lead)]), ...remarkParagraphs(widths));
  byId("baseline").textContent = first ? `Under each time is its ratio to the least ${time} here, ${least}. The darker a cell, the slower it is.` : "";
  byId("grid").replaceChildren(sizesTable(cases, notes, first));
  keepTabStop(gridButtons().find((button) => button.closest(".shade0")) ?? gridButtons()[0]);
  fitGrid();
}

// A grid that is too wide wraps each line, so that no cell is ever off the screen or the paper.
function fitGrid() {
  const columns = byId("grid").querySelector(".sizes")?.cells.length;
  const room = isPrinting ? PAPER_WIDTH : byId("grid").clientWidth;
  const cell = gridButtons().reduce((most, button) => Math.max(most, 8.5 * button.firstChild.textContent.length + 22), CELL_WIDTH);
  const spare = room - cell * columns;
  byId("grid").style.setProperty("--cell", `${cell}px`);
  byId("grid").classList.toggle("wrapped", spare < NAME_WIDTHS[0]);
  byId("grid").style.setProperty("--name", `${Math.min(spare, NAME_WIDTHS[1])}px`);
}

const gridButtons = () => [...byId("grid").querySelectorAll("td > button")];
const keepTabStop = (stop) => gridButtons().forEach((button) => (button.tabIndex = button === stop ? 0 : -1));

// The grid is one stop for Tab, and the arrow keys move within it.
function startGrid() {
  const shade = (limit, place) => element("i", { className: `shade${place}` }, place ? `${limit}${place === SHADE_LIMITS.length ? "+" : ""}` : "1×");
  byId("shades").append(...[1, ...SHADE_LIMITS].map(shade));
  window.addEventListener("resize", fitGrid);
  document.addEventListener("keydown", ({ key, target }) => {
    if (key !== "Escape" || target.matches("input, select")) return;
    const opener = closeCell();
    if (!target.isConnected) opener.focus();
  });
  byId("grid").addEventListener("focusin", ({ target }) => target.matches("td > button") && keepTabStop(target));
  byId("grid").onkeydown = (event) => {
    const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
    // Alt with an arrow is the browser's Back or Forward.
    if (!step || event.altKey || event.metaKey || !event.target.matches("td > button")) return;
    const vertical = event.key === "ArrowUp" || event.key === "ArrowDown";
    const path = gridButtons().filter((button) => !vertical || button.dataset.size === event.target.dataset.size);
    event.preventDefault();
    path[path.indexOf(event.target) + step]?.focus();
  };
}
