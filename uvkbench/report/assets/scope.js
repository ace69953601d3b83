// One choice of benchmark and device narrows the whole page. This part comes first, and the others read `scope`.
const SCOPE = ["benchmark", "device"];
const scope = { benchmark: "", devices: new Set(), rows: [] };
const inScope = (benchmark, device) => (!scope.benchmark || benchmark === scope.benchmark) && scope.devices.has(device);

// A remark is a text, and a shorter one for each device that it speaks of. Those stand in when a device is filtered out.
function remarkTexts(remarks = []) {
  const texts = ([text, byDevice]) => {
    const left = Object.keys(byDevice).filter((device) => scope.devices.has(device));
    return left.length === Object.keys(byDevice).length ? [text] : left.map((device) => byDevice[device]);
  };
  return remarks.flatMap(texts).filter(Boolean);
}
const remarkParagraphs = (remarks) => remarkTexts(remarks).map((text) => paragraph(text));

function startScope({ choices: pairs, scopes, headlines }, everyRow, cells) {
  const choices = new Map(pairs);
  const benchmarks = new Set(headlines.map(([benchmark]) => benchmark).sort(naturalOrder));
  const keyOf = (benchmark, device) => JSON.stringify([benchmarks.size > 1 ? benchmark : "", choices.size > 1 ? device : ""]);
  const openings = new Map(scopes.map(([benchmark, device, opening]) => [keyOf(benchmark, device), opening]));

  function draw() {
    const unknown = [];
    const chosen = (name, known) => {
      const value = address.get(name) ?? "";
      if (value && !known.has(value)) unknown.push(`This report has no ${name} named “${value}”, so it shows every ${name}.`);
      return (byId(name).value = known.has(value) ? value : "");
    };
    const [benchmark, device] = [chosen("benchmark", benchmarks), chosen("device", choices)];
    const opening = openings.get(keyOf(benchmark, device));
    Object.assign(scope, { benchmark, devices: new Set(choices.get(device) ?? [...choices.values()].flat()) });
    scope.rows = everyRow.filter((row) => inScope(cells("benchmark", row), cells("target_name", row)));
    notify("scope", [...unknown, !opening && `${benchmark} was not run on ${device}. Choose another benchmark or device, or clear the filters.`]);
    document.title = [benchmark, device, "uvkbench report"].filter(Boolean).join(" – ");
    for (const part of document.querySelectorAll("section, nav")) part.hidden = !opening;
    if (!opening) return;

    const [measured, ship, trust, cautions] = opening;
    const shown = headlines.filter(([one, target]) => inScope(one, target));
    const count = distinct(shown.map(([one]) => one)).length;
    const shipping = paragraph(ship);
    if (count > 1) shipping.append(" ", link({ at: "findings" }, `See all ${counted(count, "benchmark")}.`));
    byId("short").replaceChildren(paragraph(measured), shipping, paragraph(trust), ...cautions.map((text) => paragraph(text, "caution")));
    const present = new Set(shown.map(([, target]) => target));
    for (const card of document.querySelectorAll("[data-device]")) card.hidden = !present.has(card.dataset.device);
  }

  const options = (all, names) => [["", all], ...[...names].map((name) => [name, name])];
  setOptions(byId("benchmark"), options("All benchmarks", benchmarks));
  setOptions(byId("device"), options("All devices", choices.keys()));
  byId("benchmark").onchange = () => goFromHere({ benchmark: byId("benchmark").value, problem: "", variant: "", cause: "", page: "" });
  byId("clear").onclick = () => goFromHere(Object.fromEntries([...SCOPE, "problem", "variant", "search", "show", "cause", "page"].map((name) => [name, ""])));
  byId("filters").hidden = false;
  return [whenChanged(SCOPE, draw)];
}
