// A column holds its distinct values and each row's code, so a filter or a sort looks at each value once.
const cellOf = (column, row) => column.values[column.codes[row]] ?? "";
const cellText = (value) => (typeof value === "number" && !Number.isInteger(value) ? figure(value) : String(value));
const folded = (text) => text.normalize("NFKC").toLowerCase();

// Each value as it is stored, as it is shown, and as a sentence would have it.
function spellings(column) {
  const grouped = (value) => (Number.isInteger(value) && value > 999 ? [value.toLocaleString("en-US")] : []);
  column.spellings ??= column.values.map((value) => [String(value), cellText(value), ...grouped(value)].map(folded));
  return column.spellings;
}

// The columns in which one word of a search is found, each with the codes that match.
// `name=value` is exact where the column has that value, and `subgroup_size` also means the measured one.
// Any word also matches as part of a cell.
function wordHits(columns, word) {
  const [name, ...rest] = word.split("=");
  const value = rest.join("=");
  const couldBeNumber = /^[0-9.,e+-]+$/.test(word);
  const hits = columns.map((column) => {
    const isNamed = rest.length > 0 && [name, `${name}_measured`].includes(folded(column.name));
    if (!isNamed && !couldBeNumber && column.doubles) return [column, []];
    const texts = spellings(column);
    const containing = (part) => texts.map((ways) => ways.some((text) => text.includes(part)));
    if (!isNamed) return [column, containing(word)];
    const exact = texts.map((ways) => ways.includes(value));
    return [column, exact.includes(true) || typeof column.values[0] === "number" ? exact : containing(value)];
  });
  return hits.filter(([, found]) => found.includes(true));
}

// The rows that hold every word, and the columns that must be added to `shown` for the matches to be seen.
function search(columns, shown, text) {
  const words = wordsOf(folded(text)).map((word) => wordHits(columns, word));
  const hitIn = (row) => ([column, found]) => found[column.codes[row]];
  const rows = [...columns[0].codes.keys()].filter((row) => words.every((hits) => hits.some(hitIn(row))));
  const revealed = (some) =>
    words.flatMap((hits) => {
      const unseen = some.filter((row) => !hits.filter(([column]) => shown.includes(column)).some(hitIn(row)));
      return unseen.map((row) => hits.find(hitIn(row))[0]);
    });
  return { rows, revealed };
}

function sortedRows(rows, column, direction) {
  const compare = (a, b) => (typeof a === "number" && typeof b === "number" ? a - b : naturalOrder(a, b));
  const ordered = column.values.filter((value) => value !== "").sort(compare);
  const places = new Map(ordered.map((value, place) => [value, place * direction]));
  const placeOf = column.values.map((value) => places.get(value));
  // Empty cells come last in ways directions.
  const key = (row) => placeOf[column.codes[row]] ?? ordered.length;
  return rows.sort((a, b) => key(a) - key(b));
}
