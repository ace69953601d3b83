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
