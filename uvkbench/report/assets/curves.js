// A problem's time and bandwidth against n, with a chart for each device and a line for each variant.
const BANDWIDTH = {
  name: "Bandwidth",
  unit: "bandwidth (GB/s)",
  of: (item) => [item.median_us, item.ci_high_us, item.ci_low_us].map((time) => (item.gbytes_per_s * item.median_us) / (time ?? item.median_us)),
};

function curveChart(title, cases, variants, measure) {
  const sizeOf = (item) => item.n;
  const traces = [...groupBy(cases, (item) => item.variant)].map(([variant, group]) =>
    trace(variant || "–", variants.indexOf(variant), pointsOf(group, sizeOf), sizeOf, measure),
  );
  const sizes = distinct(cases.map(sizeOf)).sort((a, b) => a - b);
  const roof = cases[0].memory_roof;
  if (measure === BANDWIDTH && roof !== null) {
    const line = { color: "#556070", dash: "dash" };
    traces.push({ name: `memory peak, ${figure(roof)} GB/s`, mode: "lines", x: [sizes[0], sizes.at(-1)], y: [roof, roof], line });
  }
  const power = (n) => (Number.isInteger(Math.log2(n)) ? `2<sup>${Math.log2(n)}</sup>` : WHOLE.format(n));
  const subtitle = `${measure.name} on ${cases[0].target_name}`;
  return chartCard({ title, subtitle, traces, sizes: { name: "n (elements)", values: sizes, label: power }, measure });
}

function curveCharts(series) {
  const timed = series.filter((item) => isTimed(item) && item.n > 0);
  if (distinct(timed.map((item) => item.n)).length < 2) return [];
  const title = `${timed[0].benchmark} ${timed[0].problem_but_n}`.trim();
  const variants = distinct(timed.map((item) => item.variant)).sort(naturalOrder);
  return [...groupBy(timed, (item) => item.target_name).values()].flatMap((cases) => {
    const moving = cases.filter((item) => item.gbytes_per_s > 0);
    const time = curveChart(title, cases, variants, TIME);
    return moving.length ? [time, curveChart(title, moving, variants, BANDWIDTH)] : [time];
  });
}
