// Results reach the page only as text nodes, never as markup.
const byId = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function tableElement(headings, lines, numeric) {
  const align = (index) => ({ className: numeric[index] ? "number" : "" });
  const head = element("tr", {}, ...headings.map((heading, index) => element("th", align(index), heading)));
  const body = lines.map((cells) =>
    element("tr", {}, ...cells.map((cell, index) => element("td", { ...align(index), title: cell }, cell))),
  );
  return element("table", {}, element("thead", {}, head), element("tbody", {}, ...body));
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
