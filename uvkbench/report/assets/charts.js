// Okabe and Ito's palette. Marker shapes differ too, so no line is told by colour alone.
const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"];
const MARKERS = ["circle", "square", "diamond", "triangle-up", "x", "triangle-down"];
const MOST_POINTS = 200;
const FONT = { family: "system-ui, sans-serif", size: 12, color: "#1c2430" };

// Plotly reads a subset of HTML in its labels.
const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

// A chart is drawn as it nears the screen, so that a report of many devices opens as fast as one of few.
const drawings = new WeakMap();
const nearScreen = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      nearScreen.unobserve(target);
      drawings.get(target)();
    }
  },
  { rootMargin: "1500px" },
);

function chartCard(title, subtitle, style, traces, layout) {
  const chart = element("div", { className: "chart", style });
  const options = { responsive: true, displayModeBar: false };
  drawings.set(chart, () => Plotly.newPlot(chart, traces, { font: FONT, dragmode: false, ...layout }, options));
  nearScreen.observe(chart);
  const heading = element("h4", {}, title, " ", element("small", {}, subtitle));
  return element("article", { className: "card" }, heading, element("div", { className: "scroll" }, chart));
}

function replaceCharts(container, cards) {
  for (const chart of container.querySelectorAll(".chart")) {
    nearScreen.unobserve(chart);
    Plotly.purge(chart);
  }
  container.replaceChildren(...cards);
}

const caseDetails = (item) => [item.problem_label, item.configuration, timeText(item), item.flags].filter(Boolean).map(plain).join("<br>");

// A measure gives a case's value, and the ends of its interval.
const TIME = { name: "time", unit: "median time (µs)", of: (item) => [item.median_us, item.ci_low_us ?? item.median_us, item.ci_high_us ?? item.median_us] };
const BANDWIDTH = {
  name: "bandwidth",
  unit: "bandwidth (GB/s)",
  of: (item) => [item.median_us, item.ci_high_us, item.ci_low_us].map((time) => (item.gbytes_per_s * item.median_us) / (time ?? item.median_us)),
};

function curve(variant, style, cases, measure) {
  const bestAtEachSize = [...groupBy(cases, (item) => item.n).values()].map(fastest);
  const points = thinned(bestAtEachSize.sort((a, b) => a.n - b.n), MOST_POINTS);
  const values = points.map(measure.of);
  const colour = COLOURS[style % COLOURS.length];
  return {
    name: plain(variant) || "–",
    mode: "lines+markers",
    x: points.map((item) => item.n),
    y: values.map(([value]) => value),
    error_y: {
      array: values.map(([value, , high]) => high - value),
      arrayminus: values.map(([value, low]) => value - low),
      color: colour,
      thickness: 1,
    },
    text: points.map(caseDetails),
    hoverinfo: "y+text",
    line: { color: colour },
    marker: { symbol: MARKERS[style % MARKERS.length], size: 7 },
  };
}

// Plotly's own labels crowd each other on a short logarithmic axis.
function logTicks(values) {
  const decades = Math.log10(Math.max(...values) / Math.min(...values));
  if (!(decades > 0.7)) return {};
  return { dtick: decades > 2.5 ? 1 : "D2", tickformat: ",~r" };
}

// The sizes whose labels have room on a logarithmic axis, powers of two first.
function spacedTicks(sizes) {
  const gap = Math.log(sizes.at(-1) / sizes[0]) / 10;
  const ticks = [];
  for (const size of [...sizes.filter((n) => Number.isInteger(Math.log2(n))), ...sizes]) {
    if (ticks.every((tick) => Math.abs(Math.log(size / tick)) > gap)) ticks.push(size);
  }
  return ticks.sort((a, b) => a - b);
}

function curveChart(target, cases, variants, measure) {
  const traces = [...groupBy(cases, (item) => item.variant)].map(([variant, group]) =>
    curve(variant, variants.indexOf(variant), group, measure),
  );
  const sizes = [...new Set(cases.map((item) => item.n))].sort((a, b) => a - b);
  const roof = cases[0].memory_roof;
  if (measure === BANDWIDTH && roof !== null) {
    const line = { color: "#556070", dash: "dash" };
    traces.push({ name: `memory roof, ${figure(roof)} GB/s`, mode: "lines", x: [sizes[0], sizes.at(-1)], y: [roof, roof], line });
  }
  const ticks = spacedTicks(sizes);
  const power = (n) => (Number.isInteger(Math.log2(n)) ? `2<sup>${Math.log2(n)}</sup>` : n.toLocaleString("en"));
  return chartCard(target, measure.name, "height: 330px", traces, {
    xaxis: { title: { text: "n (elements)", standoff: 6 }, type: "log", tickvals: ticks, ticktext: ticks.map(power), automargin: true },
    yaxis: { title: { text: measure.unit, standoff: 6 }, type: "log", ...logTicks(traces.flatMap((trace) => trace.y)), automargin: true },
    showlegend: true,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    margin: { t: 10, r: 10, b: 44, l: 50 },
  });
}

function curveCharts(series) {
  const timed = series.filter((item) => isTimed(item) && item.n > 0);
  if (new Set(timed.map((item) => item.n)).size < 2) return [];
  const variants = [...new Set(timed.map((item) => item.variant))].sort(naturalOrder);
  return [...groupBy(timed, (item) => item.target_name)].flatMap(([target, cases]) => {
    const moving = cases.filter((item) => item.gbytes_per_s > 0);
    const time = curveChart(target, cases, variants, TIME);
    return moving.length ? [time, curveChart(target, moving, variants, BANDWIDTH)] : [time];
  });
}
