// Each device's ranking for one problem: its leaders at first, and every timed case on request.
const LEADERS_SHOWN = 5;
const FEW_CASES = 8;

function leadersTable(cases) {
  const timed = cases.filter(isTimed);
  const columns = [
    ["verdict", "", (item) => item.verdict_text],
    ["configuration", "", configurationElement],
    ["median µs", "number", (item) => figure(item.median_us)],
    ["95% interval µs", "number", intervalText],
    ["throughput", "", (item) => item.throughput],
    ["flags", "", (item) => item.flags && flagElements(item.flags)],
  ].filter(([, , cell], place) => place === 0 || timed.some(cell));
  const [names, kinds] = [0, 1].map((place) => columns.map((column) => column[place]));
  const line = (item) => tableLine(columns.map(([, , cell]) => cell(item)), names, kinds);
  const across = (tag, properties, ...children) => element("tr", { className: "across" }, element(tag, { colSpan: columns.length, ...properties }, ...children));
  const bodies = [...groupBy(cases, (item) => item.target_name)].flatMap(([device, own]) => {
    const contends = (item) => isProven(item) && item.verdict !== "slower";
    const ranking = own.filter(isTimed).sort((a, b) => contends(b) - contends(a) || byTime(a, b));
    const contenders = ranking.filter(contends).length;
    const tally = ranking.length ? contenders > 1 && `${WHOLE.format(contenders)} configurations cannot be told apart` : phrases.nothingPassed;
    const body = element("tbody", {});
    const count = timed.length <= FEW_CASES ? ranking.length : Math.min(Math.max(contenders, 1), LEADERS_SHOWN);
    const more = firstFew(body, ranking, count, line, "configuration");
    body.prepend(across("th", { scope: "rowgroup" }, device, " ", element("small", {}, tally || "")));
    return [body, element("tbody", { className: "rest" }, across("td", {}, more))];
  });
  const table = tableElement(names, [], kinds);
  table.tBodies[0].replaceWith(...bodies);
  return table;
}
