// Results reach the page only as text nodes, never as markup.
const byId = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// Spreading a long list into a call would overflow the stack.
function fill(container, children) {
  container.replaceChildren();
  for (const child of children) container.append(child);
  return container;
}

// A cell is a text or a node. It carries its column's name, which shows where there is no room for columns.
function tableLine(cells, names, kinds) {
  const line = element("tr", {}, ...cells.map((cell, index) => element("td", { className: kinds[index] }, cell)));
  names.forEach((name, index) => (line.cells[index].dataset.name = name));
  return line;
}

// `kinds` gives each column's class, and `headingOf` what stands for a column's name.
function tableElement(names, lines, kinds, headingOf = (name) => name) {
  const head = names.map((name, index) => element("th", { className: kinds[index], scope: "col" }, headingOf(name)));
  const body = lines.map((cells) => tableLine(cells, names, kinds));
  return element("table", {}, element("thead", {}, element("tr", {}, ...head)), element("tbody", {}, ...body));
}

const setOptions = (select, pairs) => fill(select, pairs.map(([value, text]) => new Option(text, value)));

// Fills `container` with `draw` of the first items, and gives a button that adds more. It is hidden if none is left.
const MORE_AT_ONCE = 500;
function firstFew(container, items, count, draw, noun) {
  let shown = 0;
  const button = element("button", { type: "button", className: "more" });
  const show = (further) => {
    const added = items.slice(shown, shown + further).map(draw);
    container.append(...added);
    shown += added.length;
    const left = items.length - shown;
    button.hidden = left === 0;
    button.textContent = `Show ${counted(Math.min(left, MORE_AT_ONCE), `more ${noun}`)}${left > MORE_AT_ONCE ? ` of ${WHOLE.format(left)}` : ""}`;
    return added;
  };
  button.onclick = () => Object.assign(show(MORE_AT_ONCE)[0], { tabIndex: -1 }).focus();
  container.replaceChildren();
  show(count);
  return button;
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

const distinct = (items) => [...new Set(items)];
const naturalOrder = new Intl.Collator("en", { numeric: true }).compare;
const wordsOf = (text) => text.split(/\s+/).filter(Boolean);

// At most `limit` of the items, evenly spread, and the last.
function thinned(items, limit) {
  const step = Math.ceil(items.length / limit);
  return items.filter((_, index) => index % step === 0 || index === items.length - 1);
}

const THREE_DIGITS = new Intl.NumberFormat("en", { minimumSignificantDigits: 3, maximumSignificantDigits: 3 });
const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const figure = (value) => (Math.abs(value) < 100 ? THREE_DIGITS : WHOLE).format(value);
const counted = (count, noun) => `${WHOLE.format(count)} ${noun}${count === 1 ? "" : "s"}`;

const LARGE_AXIS_VALUE = /(?<=\w=)([1-9][0-9]{4,14})(?![\w-]|\.\w)/g;
const withCommas = (text) => text.replace(LARGE_AXIS_VALUE, (digits) => WHOLE.format(digits));

// The style draws these commas, so that `n=1048576` can be copied to a command line, where commas part values.
function withDrawnCommas(text) {
  const groups = (digits) => WHOLE.format(digits).split(",").map((group) => element("span", {}, group));
  return text.split(LARGE_AXIS_VALUE).map((part, place) => (place % 2 ? element("span", { className: "digits" }, ...groups(part)) : part));
}

// A sentence as nodes, with what stands in backticks set as code.
let codeSpan;
const prose = (text) => text.split(codeSpan).flatMap((part, place) => (place % 2 ? element("code", {}, part) : withDrawnCommas(part)));
const paragraph = (text, className = "") => element("p", { className }, ...prose(text));
