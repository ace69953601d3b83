const MOST_PROBLEMS_LISTED = 400;
const ARRAY_TYPES = { int8: Int8Array, int16: Int16Array, int32: Int32Array, float64: Float64Array };

function fromBase64(text) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = binary.charCodeAt(index);
  return bytes;
}

function unpack(id) {
  const compressed = new Blob([fromBase64(byId(id).textContent)]);
  return new Response(compressed.stream().pipeThrough(new DecompressionStream("gzip")));
}

function records(columns) {
  return Array.from(columns[0].codes, (_, row) => {
    const record = {};
    for (const { name, values, codes } of columns) record[name] = values[codes[row]] ?? null;
    return record;
  });
}

function answerTable(title, rows, numeric) {
  if (!rows) return [];
  const isShown = (name) => name !== "question" && name !== "problem" && rows.some((row) => row[name]);
  const names = Object.keys(rows[0]).filter(isShown);
  const lines = rows.map((row) => names.map((name) => row[name]));
  const table = tableElement(names, lines, names.map((name) => numeric.includes(name)));
  for (const cell of table.querySelectorAll("td")) cell.dataset.name = names[cell.cellIndex];
  return [element("h3", {}, title), element("div", { className: "scroll" }, table)];
}

function startCharts(tables, numeric) {
  const byQuestion = (columns) => groupBy(records(columns), (record) => record.question);
  const questions = byQuestion(tables.cases);
  const benchmarks = groupBy([...questions.values()].map(([first]) => first), (item) => item.benchmark);
  const answers = [
    ["Best configuration on each device", byQuestion(tables.best)],
    ["Portable pick", byQuestion(tables.picks)],
    ["What subgroup operations gain", byQuestion(tables.gains)],
  ];
  const links = [...document.querySelectorAll("a[data-question]")];
  const headlines = links.map((link) => Number(link.dataset.question));

  function show(question) {
    const cases = questions.get(question);
    const [chosen] = cases;
    const problems = benchmarks.get(chosen.benchmark);
    const name = (item) => [item.problem, item.conditions].filter(Boolean).join(" · ");
    byId("benchmark").value = chosen.benchmark;
    // A list of thousands would freeze the page: offer a spread of them, and all those near the chosen one.
    const spread = new Set(thinned(problems, MOST_PROBLEMS_LISTED));
    const listed = problems.filter((item) => spread.has(item) || Math.abs(item.question - question) < MOST_PROBLEMS_LISTED);
    setOptions(byId("problem"), listed.map((item) => [item.question, name(item)]));
    byId("problem").value = question;

    byId("answers").replaceChildren(...answers.flatMap(([title, rows]) => answerTable(title, rows.get(question), numeric)));
    replaceCharts(byId("heat-maps"), [...groupBy(cases, (item) => item.target)].map(([target, group]) => heatMap(target, group)));
    const series = problems.filter((item) => item.problem_but_n === chosen.problem_but_n && item.conditions === chosen.conditions);
    const curves = curveCharts(series.flatMap((item) => questions.get(item.question)));
    byId("against-n").hidden = curves.length === 0;
    replaceCharts(byId("curves"), curves);
  }

  function showBenchmark() {
    const ids = benchmarks.get(byId("benchmark").value).map((item) => item.question);
    show(ids.find((id) => headlines.includes(id)) ?? ids.at(-1));
  }

  byId("scale").style.background = `linear-gradient(to right, ${HEAT})`;
  setOptions(byId("benchmark"), [...benchmarks.keys()].map((name) => [name, name]));
  byId("benchmark").onchange = showBenchmark;
  byId("problem").onchange = () => show(Number(byId("problem").value));
  for (const link of links) link.onclick = () => show(Number(link.dataset.question));
  showBenchmark();
}

const [plotlySource, { tables, numeric }, codes] = await Promise.all([
  unpack("plotly").text(),
  unpack("data").json(),
  unpack("codes").arrayBuffer(),
]);
document.head.append(element("script", {}, plotlySource));
const doubles = fromBase64(byId("doubles").textContent).buffer;
const arrayIn = (buffer, [type, offset, length]) => new ARRAY_TYPES[type](buffer, offset, length);
for (const column of Object.values(tables).flat()) {
  column.codes = arrayIn(codes, column.codes);
  column.values ??= Array.from(arrayIn(doubles, column.doubles));
}
byId("charts").hidden = byId("rows").hidden = false;
startTable(tables.rows);
startCharts(tables, numeric);
byId("loading").hidden = true;
