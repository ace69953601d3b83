// The subgroup-size view: for each variant, devices and their subgroup sizes against local_size.
const SHADE_LIMITS = [1.05, 1.2, 1.5, 2, 4];
const MARKS = { best: "★", tied: "=", "too noisy to tell": "?" };
const isFailed = (item) => item.status === "wrong" || item.status === "error";
// One mark is enough for noise.
const hasWarning = (item) => item.flags !== "" && !(item.flags === "noisy" && item.verdict === "too noisy to tell");
const slowdownText = (item) => (Number.isFinite(item.slowdown) ? `${figure(item.slowdown)}×` : "–");

function describeCell(place, cases) {
  const entry = (item) => {
    const outcome = isTimed(item) ? `${timeText(item)}, ${slowdownText(item)}, ${item.verdict}` : `${item.status}: ${item.reason}`;
    const flags = wordsOf(item.flags).map((flag) => element("p", { className: "hint" }, `${flag}: ${explanations.get(flag)}`));
    return element("li", {}, element("code", {}, item.configuration), ` ${outcome}`, item.is_pick ? ", portable pick" : "", ...flags);
  };
  byId("cell").replaceChildren(element("h4", {}, place), element("ul", {}, ...cases.toSorted(byTime).map(entry)));
  byId("cell").hidden = false;
}

function sizeCell(place, cases) {
  if (!cases) return element("td", {});
  const item = fastest(cases);
  const failed = cases.find(isFailed);
  const pick = cases.find((other) => other.is_pick);
  const remarks = [];
  if (pick) remarks.push(pick === item ? "pick" : `pick ${slowdownText(pick)}`);
  if (item && failed) remarks.push(`+${failed.status}`);
  const text = item ? `${MARKS[item.verdict] ?? ""}${slowdownText(item)}${hasWarning(item) ? "!" : ""}` : (failed?.status ?? "n/a");
  const button = element("button", { type: "button", onclick: () => describeCell(place, cases) }, text);
  button.ariaLabel = [place, item ? `${slowdownText(item)}, ${item.verdict}` : text, item?.flags, ...remarks].filter(Boolean).join(", ");
  if (remarks.length) button.append(element("small", {}, remarks.join(" ")));
  const shaded = item && !isUnproven(item);
  const shade = shaded ? `shade${SHADE_LIMITS.filter((limit) => !(item.slowdown <= limit)).length}` : failed ? "failed" : "blank";
  return element("td", { className: pick ? `${shade} pick` : shade }, button);
}

function variantLines(variant, note, cases, sizes) {
  const title = element("div", {}, element("code", {}, variant), " ", element("small", {}, note ?? ""));
  const heading = element("tr", { className: "variant" }, element("th", { colSpan: sizes.length + 2, scope: "rowgroup" }, title));
  const lines = [...groupBy(cases, (item) => item.target_name)].flatMap(([device, own]) => {
    const widths = [...groupBy(own, (item) => item.lanes_text)].sort(([a], [b]) => naturalOrder(a, b));
    return widths.map(([lanes, line], index) => {
      const cells = groupBy(line, (item) => item.local_size_text);
      const place = (size) => [variant, device, lanes && `subgroup size ${lanes}`, size && `local_size ${size}`].filter(Boolean).join(", ");
      return element(
        "tr",
        { className: index ? "" : "first" },
        ...(index ? [] : [element("th", { className: "device", scope: "row", rowSpan: widths.length }, device)]),
        element("th", { className: "lanes", scope: "row" }, lanes || "–"),
        ...sizes.map((size) => sizeCell(place(size), cells.get(size))),
      );
    });
  });
  return element("tbody", {}, ...(variant ? [heading] : []), ...lines);
}

function sizesTable(cases, notes) {
  const sizes = [...new Set(cases.map((item) => item.local_size_text))].sort(naturalOrder);
  // The pick's variant leads, and then those that come nearest to the best of a real device.
  const hasGpu = cases.some((item) => !item.software && isTimed(item));
  const promise = (group) => {
    if (group.some((item) => item.is_pick)) return 0;
    const counted = group.filter((item) => isTimed(item) && !isUnproven(item) && !(hasGpu && item.software));
    return counted.reduce((least, item) => Math.min(least, item.slowdown ?? least), Number.MAX_VALUE);
  };
  const variants = [...groupBy(cases, (item) => item.variant)].sort(([, a], [, b]) => promise(a) - promise(b));
  const heading = (text, more) => element("th", { scope: "col", ...more }, text);
  const head = element(
    "thead",
    {},
    element("tr", {}, heading("device", { rowSpan: 2, className: "device" }), heading("subgroup size", { rowSpan: 2, className: "lanes" }), heading("local_size", { colSpan: sizes.length })),
    element("tr", {}, ...sizes.map((size) => heading(size || "–"))),
  );
  return element("table", {}, head, ...variants.map(([variant, group]) => variantLines(variant, notes?.get(variant), group, sizes)));
}

// The table is one stop for Tab, and the arrow keys move within it.
function moveByArrows(container) {
  const buttons = () => [...container.querySelectorAll("td button")];
  const keepStop = (stop) => buttons().forEach((button) => (button.tabIndex = button === stop ? 0 : -1));
  keepStop(buttons()[0]);
  container.onkeydown = (event) => {
    const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
    if (!step || !event.target.matches("button")) return;
    const column = (button) => button.closest("tr").cells.length - button.parentNode.cellIndex;
    const vertical = event.key === "ArrowUp" || event.key === "ArrowDown";
    const path = buttons().filter((button) => !vertical || column(button) === column(event.target));
    const next = path[path.indexOf(event.target) + step] ?? event.target;
    event.preventDefault();
    keepStop(next);
    next.focus();
  };
}
