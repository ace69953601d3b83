// Results reach the page only as text nodes, never as markup.
const byId = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// A cell is a text or a node. `kinds` gives each column's class.
function tableElement(headings, lines, kinds) {
  const head = headings.map((heading, index) => element("th", { className: kinds[index], scope: "col" }, heading));
  const body = lines.map((cells) => element("tr", {}, ...cells.map((cell, index) => element("td", { className: kinds[index] }, cell))));
  return element("table", {}, element("thead", {}, element("tr", {}, ...head)), element("tbody", {}, ...body));
}

function setOptions(select, pairs) {
  select.replaceChildren();
  for (const [value, text] of pairs) select.append(new Option(text, value));
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

const naturalOrder = new Intl.Collator("en", { numeric: true }).compare;

// At most `limit` of the items, evenly spread, and the last.
function thinned(items, limit) {
  const step = Math.ceil(items.length / limit);
  return items.filter((_, index) => index % step === 0 || index === items.length - 1);
}

const THREE_DIGITS = new Intl.NumberFormat("en", { minimumSignificantDigits: 3, maximumSignificantDigits: 3 });
const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const figure = (value) => (Math.abs(value) < 100 ? THREE_DIGITS : WHOLE).format(value);

const isTimed = (item) => item.median_us !== null;
const isUnproven = (item) => item.verdict === "unproven";
// An unproven case must not stand in front of one that passed.
const byTime = (a, b) => isTimed(b) - isTimed(a) || isUnproven(a) - isUnproven(b) || a.median_us - b.median_us;
const fastest = (cases) => cases.filter(isTimed).sort(byTime)[0];
const wordsOf = (text) => text.split(/\s+/).filter(Boolean);

function timeText(item) {
  const interval = item.ci_low_us === null ? "no interval" : `${figure(item.ci_low_us)} – ${figure(item.ci_high_us)}`;
  return `${figure(item.median_us)} µs (${interval})`;
}

// Each flag opens to say what it means and what to do.
const explanations = new Map();
function flagElements(flags) {
  const explained = (flag) => element("details", { className: "flag" }, element("summary", {}, flag), explanations.get(flag));
  return element("div", {}, ...wordsOf(flags).map(explained));
}
