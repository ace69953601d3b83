// What every part of the page asks about a case.
const isTimed = (item) => item.median_us !== null;
const isUnproven = (item) => item.verdict === "unproven";
const isProven = (item) => isTimed(item) && !isUnproven(item);
const isFailed = (item) => item.status === "wrong" || item.status === "error";
// An unproven case must not stand in front of one that passed.
const byTime = (a, b) => isTimed(b) - isTimed(a) || isUnproven(a) - isUnproven(b) || a.median_us - b.median_us;
const fastest = (cases) => cases.filter(isTimed).sort(byTime)[0];

const configurationText = (item) => item.configuration || phrases.noAxes;
const configurationElement = (item) => element("span", {}, ...withDrawnCommas(configurationText(item)));
const problemName = (label) => label || "no axes";
const problemTitle = (item) => `${item.benchmark} ${item.problem_label}`.trim();
const intervalText = (item) => (item.ci_low_us === null ? "" : `${figure(item.ci_low_us)} – ${figure(item.ci_high_us)}`);
const timeText = (item) => `${figure(item.median_us)} µs (${intervalText(item) || "no interval"})`;

// A device at one subgroup size, which is a line of the grid and of the chart. Lavapipe's names hold the size already.
function lineName({ target_name: device, lanes_text: lanes }) {
  const size = lanes.replace(/^[0-9]+/, "$& lanes").replace("auto", "(not pinned)");
  return size && !device.includes(`, ${size}`) ? `${device}, ${size}` : device;
}

// The cases of each line, with devices in the order given and subgroup sizes rising.
function linesOf(cases) {
  const widths = (own) => [...groupBy(own, (item) => item.lanes_text)].sort(([a], [b]) => naturalOrder(a, b));
  return [...groupBy(cases, (item) => item.target_name).values()].flatMap(widths).map(([, line]) => line);
}

// What each flag and each failing status means, and what to do about it.
const explanations = new Map();
const explainedFlag = (flag) => paragraph(`${flag}: ${explanations.get(flag)}`, "hint");

function flagElements(flags) {
  const explained = (flag) => element("details", { className: "flag" }, element("summary", {}, flag), ...prose(explanations.get(flag)));
  return element("div", {}, ...wordsOf(flags).map(explained));
}
