// What all charts share: their lines, their axes, and being drawn, saved and printed.
// Okabe and Ito's palette. Marker shapes differ too, so no line is told by colour alone.
const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"];
const MARKERS = ["circle", "square", "diamond", "triangle-up", "star", "triangle-down"];
const MOST_POINTS = 200;
const FONT = { family: "Helvetica, Arial, sans-serif", size: 13, color: "#1c2430" };
const NARROWEST_CHART = 150;
const SAVED_WIDTH = 900;
const PAPER_WIDTH = 660;

// Plotly reads a subset of HTML in its labels, and an SVG file cannot hold control characters.
const plain = (text) => text.replace(/[\0-\x1f\ufffe\uffff]/g, " ").replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

// A measure gives a case's value, and the ends of its interval.
const TIME = { name: "Time", unit: "median time (µs)", of: (item) => [item.median_us, item.ci_low_us ?? item.median_us, item.ci_high_us ?? item.median_us] };

// The fastest case at each size.
function pointsOf(cases, sizeOf) {
  const bestAtEachSize = [...groupBy(cases, sizeOf).values()].map(fastest);
  return thinned(bestAtEachSize.sort((a, b) => sizeOf(a) - sizeOf(b)), MOST_POINTS);
}

// A line through `points`, of which the flagged ones are hollow.
function trace(name, style, points, sizeOf, measure) {
  const values = points.map(measure.of);
  const [color, symbol] = [COLOURS[style % COLOURS.length], MARKERS[style % MARKERS.length]];
  const details = (item) => [item.problem_label, item.configuration, timeText(item), item.flags].filter(Boolean).map(withCommas).map(plain);
  return {
    name: plain(name),
    mode: "lines+markers",
    x: points.map(sizeOf),
    y: values.map(([value]) => value),
    error_y: { array: values.map(([value, , high]) => high - value), arrayminus: values.map(([value, low]) => value - low), color, thickness: 1 },
    hovertext: points.map((item) => details(item).join("<br>")),
    hoverinfo: "y+text",
    line: { color },
    marker: { symbol: points.map((item) => (item.flags ? `${symbol}-open` : symbol)), size: 9, line: { width: 1.5, color } },
  };
}

// A logarithmic axis, labelled at those of the sizes that have room, powers of two first.
function sizeAxis({ name: text, values: sizes, label }, width) {
  const gap = (Math.log(sizes.at(-1) / sizes[0]) * 44) / width;
  const ticks = [];
  for (const size of [...sizes.filter((n) => Number.isInteger(Math.log2(n))), ...sizes]) {
    if (ticks.every((tick) => Math.abs(Math.log(size / tick)) > gap)) ticks.push(size);
  }
  ticks.sort((a, b) => a - b);
  return { title: { text, standoff: 8 }, type: "log", tickangle: 0, tickvals: ticks, ticktext: ticks.map(label) };
}

// Values of one magnitude are drawn from zero, so that a small difference looks small.
function valueAxis(measure, traces) {
  const values = traces.flatMap((one) => one.y).filter((value) => value > 0).sort((a, b) => a - b);
  const decades = Math.log10(values.at(-1) / values[0]);
  const scale = decades > 1 ? { type: "log", dtick: decades > 2.5 ? 1 : "D2" } : { rangemode: "tozero" };
  const text = measure.unit + (decades > 1 ? ", log scale" : "");
  return { title: { text }, ...scale, tickformat: ",~r", hoverformat: ",.4~r" };
}

// Plotly wraps no text and cuts a long legend short, so the layout makes room for both at the given width.
function layoutOf({ title, subtitle, traces, sizes, measure }, width) {
  const wrapped = (text, letterWidth) => {
    const room = Math.floor((width - 24) / letterWidth);
    return text.match(new RegExp(`\\S.{0,${room - 1}}(?=\\s|$)|\\S{${room}}`, "gs"))?.map(plain) ?? [];
  };
  const hollow = traces.some((one) => one.marker?.symbol.some((symbol) => symbol.endsWith("-open"))) ? " Hollow points are flagged." : "";
  const lines = [...wrapped(withCommas(title), 7.8).map((line) => `<b>${line}</b>`), ...wrapped(`${subtitle}. Bars are 95% intervals.${hollow}`, 6.6)];
  const longest = traces.reduce((most, one) => Math.max(most, one.name.length), 0);
  const legendLines = Math.ceil(traces.length / Math.max(Math.floor((width - 24) / (7 * longest + 50)), 1));
  const [top, plot, axis, legend] = [17 * lines.length + 22, width < 600 ? 240 : 330, 52, 21 * legendLines + 12];
  const largest = traces.reduce((most, one) => Math.max(most, ...one.y), 1);
  const left = 44 + 7.5 * Math.max(WHOLE.format(2 * largest).length, 4);
  const plotWidth = width - left - 20;
  const heading = { text: lines.join("<br>"), align: "left", showarrow: false, xref: "paper", x: 0, xanchor: "left", xshift: 8 - left, yref: "paper", y: 1, yanchor: "bottom", yshift: 10 };
  return {
    width,
    height: top + plot + axis + legend,
    margin: { t: top, r: 20, b: axis + legend, l: left, autoexpand: false },
    font: FONT,
    dragmode: false,
    annotations: [heading],
    xaxis: sizeAxis(sizes, plotWidth),
    yaxis: valueAxis(measure, traces),
    showlegend: true,
    legend: { orientation: "h", x: (8 - left) / plotWidth, xanchor: "left", y: -axis / plot, yanchor: "top", maxheight: legend + 40 },
  };
}

// A chart is drawn as it nears the screen, so that a report of many devices opens as fast as one of few.
function drawChart(box, width = box.clientWidth) {
  if (width < NARROWEST_CHART || width === box.drawnAt) return;
  box.drawnAt = width;
  const layout = layoutOf(box.chart, width);
  box.parentNode.style.height = `${layout.height}px`;
  Plotly.react(box, box.chart.traces, layout, { displayModeBar: false });
}

const resized = new ResizeObserver((entries) => isPrinting || entries.forEach(({ target }) => drawChart(target.firstChild, target.clientWidth)));
const nearScreen = new IntersectionObserver(
  (entries) => entries.filter((entry) => entry.isIntersecting).forEach(({ target }) => resized.observe(target)),
  { rootMargin: "1500px" },
);

// For printing, every chart is drawn at once, at the paper's width.
let isPrinting = false;
function setPrinting(printing) {
  isPrinting = printing;
  for (const box of document.querySelectorAll(".chart")) drawChart(box, printing ? PAPER_WIDTH : box.parentNode.clientWidth);
}

function saveChart(box, format) {
  const filename = `${box.chart.title} ${box.chart.subtitle}`.match(/[\p{L}\p{N}_]+/gu).join("-").slice(0, 120);
  const layout = layoutOf(box.chart, SAVED_WIDTH);
  const size = { width: layout.width, height: layout.height, scale: format === "png" ? 2 : 1 };
  return Plotly.downloadImage({ data: box.chart.traces, layout }, { format, filename, ...size });
}

// `chart` has a title, a subtitle, traces, the sizes along them, and the measure that they show.
function chartCard(chart) {
  const name = `${withCommas(chart.title)}: ${chart.subtitle}`;
  const box = element("div", { className: "chart", role: "img", ariaLabel: name, chart });
  const frame = element("div", { className: "frame" }, box);
  nearScreen.observe(frame);
  const save = (format) => {
    const text = `Save as ${format.toUpperCase()}`;
    return element("button", { type: "button", ariaLabel: `${text}: ${name}`, onclick: () => saveChart(box, format) }, text);
  };
  return element("div", { className: "card" }, frame, element("div", { className: "controls" }, save("svg"), save("png")));
}

function replaceCharts(container, cards) {
  for (const box of container.querySelectorAll(".chart")) {
    for (const observer of [nearScreen, resized]) observer.unobserve(box.parentNode);
    Plotly.purge(box);
  }
  container.replaceChildren(...cards);
  // Holding each chart's room keeps the page from jumping when it is drawn.
  const boxes = [...container.querySelectorAll(".chart")];
  const heights = boxes.map((box) => layoutOf(box.chart, Math.max(box.clientWidth, NARROWEST_CHART)).height);
  boxes.forEach((box, place) => (box.parentNode.style.height = `${heights[place]}px`));
}
