// One problem of one benchmark: its subgroup-size view, its chart, its leaders, its passes and its curves.
const MOST_PROBLEMS_LISTED = 400;

function startView(data) {
  const benchmarkColumn = data.tables.cases.find((column) => column.name === "benchmark");
  const benchmarks = groupBy(benchmarkColumn.codes.keys(), (row) => cellOf(benchmarkColumn, row));
  const notes = new Map(data.notes.map(([benchmark, pairs]) => [benchmark, new Map(pairs)]));
  const passes = groupBy(records(data.tables.passes), (pass) => pass.source_row);
  const breakdowns = groupBy(data.breakdowns, (breakdown) => breakdown.question);
  const label = (item) => problemName(item.problem_label);
  const narrowed = (cases) => cases.filter((item) => scope.devices.has(item.target_name));
  const devicesOf = (cases) => distinct(cases.map((item) => item.target_name));
  let [questions, cases] = [new Map(), []];

  function listProblems(problems, chosen, deviceCount) {
    // A list of thousands would freeze the page: offer a spread of them, and all those near the chosen one.
    const spread = new Set(thinned(problems, MOST_PROBLEMS_LISTED));
    const listed = problems.filter((own) => spread.has(own) || Math.abs(own[0].question - chosen.question) < MOST_PROBLEMS_LISTED);
    const reach = (own) => (devicesOf(own).length < deviceCount ? ` (on ${devicesOf(own).length} of ${deviceCount} devices)` : "");
    setOptions(byId("problem"), listed.map((own) => [label(own[0]), withCommas(label(own[0])) + reach(own)])).value = label(chosen);
  }

  // The devices that did not run this problem are a click away.
  function pointToAbsent(headlines) {
    const present = devicesOf(cases);
    const absent = headlines.filter(([, device]) => !present.includes(device));
    byId("absent").hidden = absent.length === 0;
    if (absent.length === 0) return;
    const [[, device, question]] = absent;
    const theirs = label(questions.get(question)[0]);
    const who = absent.length > 1 ? `${device} and ${counted(absent.length - 1, "other device")}` : device;
    byId("absent").replaceChildren(`${who} did not run this problem. `, link({ at: "sizes", problem: theirs, variant: "" }, ...prose(`See ${theirs}.`)));
  }

  function draw() {
    notify("problem", []);
    cases = [];
    if (scope.rows.length === 0) return;
    const inView = data.headlines.filter(([benchmark, device]) => inScope(benchmark, device));
    const headlines = inView.filter(([benchmark]) => benchmark === inView[0][0]);
    const [[benchmark, , headline]] = headlines;
    questions = groupBy(records(data.tables.cases, benchmarks.get(benchmark)), (item) => item.question);
    const problems = [...questions.values()].map(narrowed).filter((own) => own.length);
    const wanted = problems.find(([first]) => label(first) === address.get("problem"));
    cases = wanted ?? narrowed(questions.get(headline));
    const [chosen] = cases;
    if (address.get("problem") && !wanted) {
      notify("problem", [`The chosen devices have no problem “${address.get("problem")}” of ${benchmark}, so another is shown.`]);
    }
    listProblems(problems, chosen, headlines.length);
    pointToAbsent(headlines);
    byId("shown").replaceChildren(...withDrawnCommas(problemTitle(chosen)));

    drawGrid(cases, notes.get(benchmark), data.widths[chosen.question]);
    byId("view-flags").replaceChildren(...distinct(cases.flatMap((item) => wordsOf(item.flags))).map(explainedFlag));
    byId("answers").replaceChildren(leadersTable(cases));
    byId("pick").replaceChildren(...[data.remarks, data.gains].flatMap((source) => remarkParagraphs(source[chosen.question])));

    byId("pass-bars").replaceChildren(...passCards(cases, passes));
    const tables = (breakdowns.get(chosen.question) ?? []).filter(({ device }) => scope.devices.has(device));
    byId("breakdowns").replaceChildren(...tables.map(breakdownElement));
    byId("by-pass").hidden = !byId("pass-bars").hasChildNodes();

    const series = problems.filter(([first]) => first.problem_but_n === chosen.problem_but_n && first.conditions === chosen.conditions);
    const curves = curveCharts(series.flat());
    byId("against-n").hidden = curves.length === 0;
    replaceCharts(byId("curves"), curves);
  }

  // The chosen problem and variant stay for another device only if it ran them.
  function chooseDevice() {
    const device = byId("device").value;
    const targets = new Map(data.choices).get(device);
    const isTheirs = (target) => !targets || targets.includes(target);
    const lead = data.headlines.find(([benchmark, target]) => (!scope.benchmark || benchmark === scope.benchmark) && isTheirs(target));
    const theirs = (questions.get(cases[0]?.question) ?? []).filter((item) => item.benchmark === lead?.[0] && isTheirs(item.target_name));
    const keeps = { problem: theirs.length > 0, variant: theirs.some((item) => isTimed(item) && item.variant === address.get("variant")) };
    const dropped = Object.keys(keeps).filter((name) => !keeps[name]);
    goFromHere({ device, page: "", ...Object.fromEntries(dropped.map((name) => [name, ""])) });
  }

  startGrid();
  byId("device").onchange = chooseDevice;
  byId("problem").onchange = () => go({ problem: byId("problem").value, variant: "", at: "sizes" });
  byId("variant").onchange = () => go({ problem: byId("problem").value, variant: byId("variant").value, at: "sizes" });
  return [whenChanged([...SCOPE, "problem"], draw), whenChanged([...SCOPE, "problem", "variant"], () => drawSizeChart(cases))];
}
