// A problem's time against local_size, with a line for each device and subgroup size.
const localSizeOf = (item) => Number(item.local_size_text);

function drawSizeChart(cases) {
  const timed = cases.filter((item) => isTimed(item) && localSizeOf(item) > 0);
  const variants = distinct(timed.map((item) => item.variant)).filter(Boolean).sort(naturalOrder);
  const wanted = address.get("variant") ?? "";
  const variant = variants.includes(wanted) ? wanted : "";
  notify("variant", [wanted !== variant && `This problem has no times of a variant named “${wanted}”, so its chart shows the fastest.`]);
  setOptions(byId("variant"), [["", "The fastest at each size"], ...variants.map((name) => [name, name])]).value = variant;
  byId("variant").closest(".controls").hidden = variants.length < 2;
  byId("against-size").hidden = timed.length === 0;
  replaceCharts(byId("size-chart"), timed.length ? [sizeChart(timed, variant || (variants.length === 1 ? variants[0] : ""))] : []);
}

function sizeChart(timed, variant) {
  const isDrawn = (item) => !variant || item.variant === variant;
  // A line keeps its colour whichever variant is chosen.
  const lines = linesOf(timed).map((line, style) => [line.filter(isDrawn), style]).filter(([line]) => line.length);
  const traces = lines.map(([line, style]) => trace(lineName(line[0]), style, line, localSizeOf, TIME));
  const sizes = distinct(traces.flatMap((one) => one.x)).sort((a, b) => a - b);
  return chartCard({
    title: problemTitle(timed[0]),
    subtitle: `The fastest configuration ${variant ? `of variant=${variant} ` : ""}at each local_size`,
    traces,
    sizes: { name: "local_size", values: sizes, label: String },
    measure: TIME,
  });
}
