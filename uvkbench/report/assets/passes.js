// Each configuration of one problem as a bar of its passes. The colours are Paul Tol's, and a pass is also named.
const PASS_COLOURS = ["#77aadd", "#ee8866", "#44bb99", "#eedd88", "#ffaabb", "#99ddff", "#bbcc33", "#cc99dd", "#aaaa00", "#dddddd"];
// One very slow configuration must not shrink the leaders' bars to nothing.
const LONGEST_BAR = 4;

function passBar(item, passes, colourOf, fullWidth) {
  const total = passes.reduce((sum, pass) => sum + pass.pass_us, 0);
  const parts = passes.map((pass) => {
    const title = `${pass.pass}: ${figure(pass.pass_us)} µs, ${(100 * pass.share).toFixed(1)}%`;
    return element("span", { title, style: `width: ${100 * pass.share}%; background: ${colourOf(pass.pass)}` }, pass.pass);
  });
  const style = `width: ${100 * Math.min(total / fullWidth, 1)}%`;
  const ariaLabel = parts.map((part) => part.title).join("; ");
  const bar = element("div", { className: total > fullWidth ? "bar cut" : "bar", role: "img", ariaLabel, style }, ...parts);
  const sum = passes[0].adds_up ? [] : [element("small", {}, `its passes add up to ${figure(total)} µs`)];
  return [element("div", {}, configurationElement(item)), element("div", {}, bar), element("div", { className: "number" }, `${figure(item.median_us)} µs`, ...sum)];
}

function passCards(cases, passesByCase) {
  const timed = cases.filter((item) => passesByCase.has(item.source_row)).sort(byTime);
  const names = distinct(timed.flatMap((item) => passesByCase.get(item.source_row).map((pass) => pass.pass)));
  const colourOf = (name) => PASS_COLOURS[names.indexOf(name) % PASS_COLOURS.length];
  return [...groupBy(timed, (item) => item.target_name)].map(([target, group]) => {
    const totals = group.map((item) => passesByCase.get(item.source_row).reduce((sum, pass) => sum + pass.pass_us, 0));
    const fullWidth = Math.min(Math.max(...totals), LONGEST_BAR * totals[0]);
    const key = names.map((name) => element("i", { style: `background: ${colourOf(name)}` }, name));
    const bars = group.flatMap((item) => passBar(item, passesByCase.get(item.source_row), colourOf, fullWidth));
    const list = element("div", { className: "bars", role: "group", ariaLabel: `Passes on ${target}`, tabIndex: 0 }, ...bars);
    return element("article", { className: "card" }, element("h4", {}, target), element("p", { className: "key" }, ...key), list);
  });
}

function breakdownElement({ title, header, rows, numeric, remarks }) {
  const filled = header.map((_, index) => index).filter((index) => rows.some((row) => row[index]));
  const shown = (cells) => filled.map((index) => cells[index]);
  const table = tableElement(shown(header), rows.map(shown), shown(header).map((name) => (numeric.includes(name) ? "number" : "")));
  const cautions = remarks.map((remark) => paragraph(remark, "caution"));
  return element("div", {}, paragraph(title), element("div", { className: "scroll", role: "group", ariaLabel: title, tabIndex: 0 }, table), ...cautions);
}
