// The failures by cause, and the flags. Each links to its own rows in the table.
const CAUSES_SHOWN = 20;
const CAUSE_CASES_SHOWN = 3;

// `cells` gives a row's value in the column of any name.
function startTrouble(cells) {
  const heading = (name, rows, filter) => {
    const changes = { at: "rows", search: "", show: "", cause: "", page: "", ...filter };
    return element("h3", {}, link(changes, name, " ", element("small", {}, counted(rows.length, "row"))));
  };

  function causeElement([cause, rows]) {
    const [status, errorMap] = ["status", "error_map"].map((name) => cells(name, rows[0]));
    const reason = cells("reason", rows[0]) || phrases.noReason;
    const varies = rows.some((row) => cells("reason", row) !== cells("reason", rows[0]));
    const caseName = (row) => `${["benchmark", "problem_label", "configuration"].map((name) => cells(name, row)).filter(Boolean).join(" ")} on ${cells("target_name", row)}`;
    const list = element("ul", { className: "hint" });
    const more = firstFew(list, rows, CAUSE_CASES_SHOWN, (row) => element("li", {}, ...withDrawnCommas(caseName(row))), "row");
    const text = paragraph(`${varies ? "For example: " : ""}${reason}`, reason.includes("\n") ? "reason lines" : "reason");
    const body = element("div", {}, text, errorMapElement(errorMap), paragraph(explanations.get(status), "hint"), list, more);
    return element("article", { className: "finding" }, heading(status, rows, { cause }), body);
  }

  function draw() {
    const { rows } = scope;
    const causes = [...groupBy(rows.filter((row) => cells("cause", row)), (row) => cells("cause", row))].sort(([a], [b]) => a - b);
    const list = element("div", {});
    byId("causes").replaceChildren(list, firstFew(list, causes, CAUSES_SHOWN, causeElement, "reason"));
    const flagged = rows.flatMap((row) => wordsOf(cells("flags", row)));
    const flags = [...groupBy(flagged, (flag) => flag)].sort(([a], [b]) => naturalOrder(a, b));
    const flagElement = ([flag, own]) => element("article", { className: "finding" }, heading(flag, own, { search: `flags=${flag}` }), paragraph(explanations.get(flag)));
    fill(byId("flags"), flags.map(flagElement));
    if (!causes.length && !flags.length) byId("flags").append(paragraph("No case failed, and none is flagged."));
  }

  return [whenChanged(SCOPE, draw)];
}
