// The card with all the cases of one cell of the grid. It opens as a row under the cell's own, so it covers nothing.
const CELL_CASES_SHOWN = 6;

function closeCell() {
  const opener = byId("grid").querySelector("[aria-expanded=true]");
  opener?.setAttribute("aria-expanded", false);
  byId("cell")?.closest("tr").remove();
  return opener;
}

function caseEntry(item) {
  const outcome = isTimed(item) ? `${timeText(item)}, ${item.verdict_text}` : `${item.status}: ${item.reason}`;
  const remarks = [item.flags && `flagged ${item.flags}`, item.is_pick && "portable pick"].filter(Boolean);
  return element("li", { className: "reason" }, element("code", {}, configurationElement(item)), ": ", ...prose([outcome, ...remarks].join(", ")));
}

function toggleCell(button, place, cases) {
  if (closeCell() === button) return;
  const list = element("ul", {});
  const more = firstFew(list, cases.toSorted(byTime), CELL_CASES_SHOWN, caseEntry, "case");
  const close = element("button", { type: "button", className: "close", onclick: () => closeCell().focus() }, "Close");
  const flags = distinct(cases.flatMap((item) => wordsOf(item.flags))).map(explainedFlag);
  const card = element("div", { id: "cell", className: "card", role: "group", ariaLabel: place }, close, element("h4", {}, place), list, more, ...flags);
  const line = button.closest("tr");
  line.after(element("tr", { className: "detail" }, element("td", { colSpan: line.cells.length }, card)));
  button.setAttribute("aria-expanded", true);
  // Where the screen cannot hold both, the cell stays in view.
  for (const part of [card, button]) part.scrollIntoView({ block: "nearest" });
}
