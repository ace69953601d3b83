// What to ship, for each problem that a device leads with.
const FINDINGS_SHOWN = 60;

function startFindings({ findings }) {
  function findingElement([benchmark, problem, remarks]) {
    const changes = { at: "sizes", benchmark, problem: problemName(problem), variant: "", cause: "", page: "" };
    const heading = element("h3", {}, link(changes, benchmark, " ", element("small", {}, ...withDrawnCommas(problem))));
    const lines = remarkTexts(remarks).map((text) => element("li", {}, ...prose(text)));
    return element("article", { className: "finding" }, heading, element("ul", {}, ...lines));
  }

  function draw() {
    const isAboutScope = ([, byDevice]) => Object.keys(byDevice).length > 0 && Object.keys(byDevice).every((device) => scope.devices.has(device));
    const shown = findings.filter(([benchmark, , remarks]) => (!scope.benchmark || benchmark === scope.benchmark) && remarks.some(isAboutScope));
    const list = element("div", {});
    byId("advice").replaceChildren(list, firstFew(list, shown, FINDINGS_SHOWN, findingElement, "problem"));
  }

  return [whenChanged(SCOPE, draw)];
}
