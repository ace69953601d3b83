// One problem of one benchmark: its subgroup-size view, its leaders, its passes and its curves.
const MOST_PROBLEMS_LISTED = 400;

function leadersTable(leaders) {
  const others = (item) => (item.others && !item.place ? ` (${item.others + 1} configurations)` : "");
  const columns = [
    ["device", "", (item) => item.target_name],
    ["verdict", "", (item) => item.verdict + others(item)],
    ["configuration", "", (item) => item.configuration],
    ["median µs", "number", (item) => item.median],
    ["95% interval µs", "number", (item) => item.interval],
    ["throughput", "", (item) => item.details],
    ["flags", "", (item) => item.flags && flagElements(item.flags)],
  ].filter(([, , cell]) => leaders.some(cell));
  const lines = leaders.map((item) => columns.map(([, , cell]) => cell(item)));
  const table = tableElement(columns.map(([name]) => name), lines, columns.map(([, kind]) => kind));
  for (const cell of table.querySelectorAll("td")) cell.dataset.name = columns[cell.cellIndex][0];
  return table;
}

function startView(data) {
  const byQuestion = (columns) => groupBy(records(columns), (record) => record.question);
  const questions = byQuestion(data.tables.cases);
  const leaders = byQuestion(data.tables.leaders);
  const benchmarks = groupBy([...questions.values()].map(([first]) => first), (item) => item.benchmark);
  const notes = new Map(data.notes.map(([benchmark, pairs]) => [benchmark, new Map(pairs)]));
  const passes = groupBy(records(data.tables.passes), (pass) => pass.source_row);
  const breakdowns = groupBy(data.breakdowns, (breakdown) => breakdown.question);
  const headlines = data.headlines.map((question) => questions.get(question)[0]);

  function draw() {
    const headline = headlines.find((item) => item.benchmark === address.get("benchmark")) ?? headlines[0];
    const problems = benchmarks.get(headline.benchmark);
    const label = (item) => item.problem_label || "no axes";
    const chosen = problems.find((item) => label(item) === address.get("problem")) ?? headline;
    const cases = questions.get(chosen.question);
    byId("benchmark").value = chosen.benchmark;
    // A list of thousands would freeze the page: offer a spread of them, and all those near the chosen one.
    const spread = new Set(thinned(problems, MOST_PROBLEMS_LISTED));
    const listed = problems.filter((item) => spread.has(item) || Math.abs(item.question - chosen.question) < MOST_PROBLEMS_LISTED);
    setOptions(byId("problem"), listed.map((item) => [label(item), label(item)]));
    byId("problem").value = label(chosen);
    byId("shown").textContent = `${chosen.benchmark} ${chosen.problem_label}`;

    const paragraphs = (sentences) => sentences.filter(Boolean).map((sentence) => element("p", {}, sentence));
    byId("pick").replaceChildren(...paragraphs(data.remarks[chosen.question] ?? []));
    byId("grid").replaceChildren(sizesTable(cases, notes.get(chosen.benchmark)));
    moveByArrows(byId("grid"));
    byId("cell").hidden = true;
    const flags = [...new Set(cases.flatMap((item) => wordsOf(item.flags)))];
    byId("view-flags").replaceChildren(...paragraphs(flags.map((flag) => `${flag}: ${explanations.get(flag)}`)));
    byId("answers").replaceChildren(leadersTable(leaders.get(chosen.question)), ...paragraphs(data.gains[chosen.question] ?? []));

    byId("pass-bars").replaceChildren(...passCards(cases, passes));
    byId("breakdowns").replaceChildren(...(breakdowns.get(chosen.question) ?? []).map(breakdownElement));
    byId("by-pass").hidden = !byId("pass-bars").hasChildNodes();

    const series = problems.filter((item) => item.problem_but_n === chosen.problem_but_n && item.conditions === chosen.conditions);
    const curves = curveCharts(series.flatMap((item) => questions.get(item.question)));
    byId("against-n").hidden = curves.length === 0;
    replaceCharts(byId("curves"), curves);
  }

  setOptions(byId("benchmark"), [...benchmarks.keys()].map((name) => [name, name]));
  byId("benchmark").onchange = () => go({ benchmark: byId("benchmark").value, problem: "", at: "sizes" });
  byId("problem").onchange = () => go({ benchmark: byId("benchmark").value, problem: byId("problem").value, at: "sizes" });
  return [whenChanged(["benchmark", "problem"], draw)];
}
