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

function figure(value) {
  const digits = Math.abs(value) < 100 ? { minimumSignificantDigits: 3, maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 };
  return value.toLocaleString("en", digits);
}
