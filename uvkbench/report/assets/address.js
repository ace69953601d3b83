// The address (the part of the URL after #) holds the whole view.
// Controls only change it, and each part of the page draws what it says.
let address = new URLSearchParams();
let parts = [];

// An empty value removes its name, and a list repeats it.
function changedAddress(changes) {
  const changed = new URLSearchParams(address);
  for (const [name, value] of Object.entries(changes)) {
    changed.delete(name);
    for (const one of [value].flat().filter((given) => given !== "")) changed.append(name, one);
  }
  return changed;
}

// Each change is a step that Back undoes. Changes in a row with the same `step`, such as a word's letters, are one.
function go(changes, step = null) {
  const changed = changedAddress(changes);
  if (`${changed}` === `${address}`) return;
  rememberPlace();
  if (step && history.state.step === step) history.replaceState({ step, scrollY }, "", `#${changed}`);
  else history.pushState({ step, scrollY }, "", `#${changed}`);
  // The section that is being read stays where it is, however those above it grow or shrink.
  const section = sectionInView(changed.get("at"));
  const top = section?.getBoundingClientRect().top;
  redraw(changed);
  if (!section || section.hidden) return;
  scrollBy(0, section.getBoundingClientRect().top - top);
  if (sectionInView(section.id) !== section) section.scrollIntoView();
  rememberPlace();
}

// The section `preferred` if it is on the screen, or else the one at the top. There is none at the page's very top.
function sectionInView(preferred) {
  const line = byId("filters").offsetHeight + 40;
  const isOnScreen = ({ top, bottom }) => top < innerHeight && bottom > line;
  const shown = [...document.querySelectorAll("section")].filter((section) => scrollY > 0 && isOnScreen(section.getBoundingClientRect()));
  return shown.find(({ id }) => id === preferred) ?? shown[0];
}

// For a control that belongs to no section: the address opens at the one that is being read.
const goFromHere = (changes) => go({ ...changes, at: sectionInView(address.get("at"))?.id ?? "" });

// Browsers limit how often the history may be changed, so typing must not change it several times for each letter.
function rememberPlace() {
  if (history.state?.scrollY !== scrollY) history.replaceState({ ...history.state, scrollY }, "");
}

function redraw(view) {
  address = view;
  for (const draw of parts) draw();
}

function showSection() {
  const section = [...document.querySelectorAll("section")].find(({ id }) => id === address.get("at"));
  section?.scrollIntoView();
  section?.querySelector("h2").focus({ preventScroll: true });
  rememberPlace();
}

// Gives a function that calls `draw` only when one of these names has changed.
function whenChanged(names, draw) {
  let drawn;
  return () => {
    const now = JSON.stringify(names.map((name) => address.getAll(name)));
    if (now !== drawn) draw();
    drawn = now;
  };
}

const link = (changes, ...children) => element("a", { href: `#${new URLSearchParams(changes)}` }, ...children);

// Says what the address asks for and the report lacks. Each part of the page keeps its own.
const notices = new Map();
function notify(part, sentences) {
  notices.set(part, sentences.filter(Boolean));
  fill(byId("notices"), [...notices.values()].flat().map((text) => element("p", { className: "caution" }, text)));
}

// A link changes only what it names, and keeps the rest of the view, also when it is copied or opened in a new tab.
function followLinks() {
  const changesOf = (event) => {
    const target = event.target.closest?.("a[href^='#']");
    if (!target) return null;
    target.changes ??= Object.fromEntries(new URLSearchParams(target.hash.slice(1)));
    target.href = `#${changedAddress(target.changes)}`;
    return target.changes;
  };
  for (const type of ["pointerdown", "contextmenu"]) document.addEventListener(type, changesOf);
  document.addEventListener("click", (event) => {
    const changes = changesOf(event);
    if (!changes || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(changes);
    showSection();
  });
}

function followAddress(drawings) {
  parts = drawings.flat();
  // A browser would scroll back before the page has drawn the view, so the page does that itself.
  history.scrollRestoration = "manual";
  let resting;
  window.onscroll = () => {
    clearTimeout(resting);
    resting = setTimeout(rememberPlace, 200);
  };
  window.onpopstate = () => {
    redraw(new URLSearchParams(location.hash.slice(1)));
    if (history.state?.scrollY !== undefined) scrollTo(0, history.state.scrollY);
    else if (byId("notices").hasChildNodes()) scrollTo(0, 0);
    else showSection();
  };
  for (const heading of document.querySelectorAll("h2")) heading.tabIndex = -1;
  followLinks();
  window.onpopstate();
}
