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
  replaceCharts(byId("size-chart"), timed.length ? [sizeChart(timed, variant)] : []);
}

function sizeChart(timed, variant) {
  const isDrawn = (item) => !variant || item.variant === variant;
  // A line keeps its colour whichever variant is chosen.
  const lines = linesOf(timed).map((line, style) => [pointsOf(line.filter(isDrawn), localSizeOf), style]).filter(([points]) => points.length);
  // A point of another variant is labelled, or its time would be put down to its local_size.
  const [[usual], ...others] = [...groupBy(lines.flatMap(([points]) => points), (item) => item.variant)].sort(([, a], [, b]) => b.length - a.length);
  const traces = lines.map(([points, style]) => ({
    ...trace(lineName(points[0]), style, points, localSizeOf, TIME),
    mode: "lines+markers+text",
    text: points.map((item) => (item.variant === usual ? "" : plain(item.variant))),
    textposition: "top center",
    cliponaxis: false,
  }));
  const which = usual ? `, with variant=${usual}${others.length ? " unless it is labelled" : ""}` : "";
  const sizes = distinct(traces.flatMap((one) => one.x)).sort((a, b) => a - b);
  return chartCard({
    title: problemTitle(timed[0]),
    subtitle: `The least time at each local_size${which}`,
    traces,
    sizes: { name: "local_size", values: sizes, label: String },
    measure: TIME,
  });
}
