// The address holds the whole view. Controls only change it, and each part of the page draws what it says.
let address = new URLSearchParams();
let parts = [];

// An empty value removes its name, and a list repeats it.
function go(changes) {
  for (const [name, value] of Object.entries(changes)) {
    address.delete(name);
    for (const one of [value].flat().filter((given) => given !== "")) address.append(name, one);
  }
  history.replaceState(null, "", `#${address}`);
  for (const draw of parts) draw();
}

function showSection() {
  const section = byId(address.get("at"));
  section?.scrollIntoView();
  section?.querySelector("h2")?.focus({ preventScroll: true });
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

function followAddress(drawings) {
  parts = drawings.flat();
  window.onhashchange = () => {
    address = new URLSearchParams(location.hash.slice(1));
    for (const draw of parts) draw();
    showSection();
  };
  for (const heading of document.querySelectorAll("h2")) heading.tabIndex = -1;
  // A link changes only what it names, and keeps the rest of the view.
  for (const link of document.querySelectorAll("a[href^='#at=']")) {
    link.onclick = (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      history.pushState(null, "");
      go(Object.fromEntries(new URLSearchParams(link.hash.slice(1))));
      showSection();
    };
  }
  window.onhashchange();
}
