// A column holds its distinct values and each row's code, so a filter or a sort looks at each value once.
const cellOf = (column, row) => column.values[column.codes[row]] ?? "";
const numberText = (value) => (Number.isInteger(value) ? WHOLE.format(value) : figure(value));
const cellText = (value) => (typeof value === "number" ? numberText(value) : String(value));
const folded = (text) => text.normalize("NFKC").toLowerCase();

// Each value as it is stored and as it is shown. A width of lavapipe is also spelled as `--device` takes it.
function spellings(column) {
  const asOption = (text) => text.replace(/^llvmpipe.*, ([0-9]+) lanes.*/, "lavapipe:$1");
  const ways = (value) => (typeof value === "number" ? [String(value), numberText(value)] : [`${value}`, asOption(`${value}`)].map(folded));
  column.spellings ??= column.values.map(ways);
  return column.spellings;
}

// The words of a search. The page's "8 lanes" means lanes=8, and a list may have spaces in it.
function searchWords(text) {
  const joined = folded(text).replace(/ *= */g, "=").replace(/(?<==[0-9,]+,) +(?=[0-9])/g, "");
  return wordsOf(joined.replace(/(?<!\S)([0-9]+) lanes\b|\bsubgroup size ([0-9]+)/g, "lanes=$1$2"));
}

// A number as `--axis` takes it, such as 2**20+1 or 1e6, in plain digits. Any other text stays as it is.
function inDigits(text) {
  const [, base, power, offset] = /^([0-9]+)(?:\*\*|\^)([0-9]+)([+-][0-9]+)?$/.exec(text) ?? [];
  const number = base ? base ** power + Number(offset ?? 0) : Number(text);
  return Number.isNaN(number) ? text : String(number);
}

// Commas separate a list's items, but they also stand in values such as 1,048,576. The longest value that is known wins.
function listItems(text, isKnown) {
  const [parts, items] = [text.split(",").filter(Boolean), []];
  while (parts.length) {
    const joined = (count) => parts.slice(0, count).join(",");
    const counts = parts.slice(0, 6).map((_, place) => place + 1).filter((count) => !/^0[0-9]{2}$/.test(parts[count] ?? ""));
    items.push(parts.splice(0, counts.findLast((count) => isKnown(joined(count))) ?? counts[0] ?? 1).join(","));
  }
  return items;
}

// Which of a column's values match the list in `name=a,b`. An item is exact if the column has it, or else part of a text.
function namedHits(column, value) {
  const texts = column.name === "flags" ? column.values.map(wordsOf) : spellings(column);
  const exactly = (item) => texts.map((ways, code) => ways.includes(item) || (typeof column.values[code] === "number" && ways[0] === inDigits(item)));
  const hits = (item) => {
    const exact = exactly(item);
    return exact.includes(true) || typeof column.values[0] === "number" ? exact : texts.map((ways) => ways.some((text) => text.includes(item)));
  };
  const items = listItems(value, (item) => exactly(item).includes(true)).map(hits);
  return texts.map((_, code) => items.length === 0 || items.some((found) => found[code]));
}

// The columns in which one word of a search is found, each with the codes that match.
// `subgroup_size` also means the measured one, and any word also matches as part of a cell.
function wordHits(columns, word) {
  const [name, ...rest] = word.split("=");
  const couldBeNumber = /^[0-9.,e+-]+$/.test(word);
  // A reason that says n=4096 is no match for n=4.
  const endsThere = (text) => text.split(word).slice(1).some((after) => !/^[0-9]/.test(after));
  const holds = (text) => text.includes(word) && (!/=[0-9]+$/.test(word) || endsThere(text));
  const hits = columns.map((column) => {
    if (rest.length && [name, `${name}_measured`].includes(folded(column.name))) return [column, namedHits(column, rest.join("="))];
    if (!couldBeNumber && column.floats) return [column, []];
    return [column, spellings(column).map((ways) => ways.some(holds))];
  });
  return hits.filter(([, found]) => found.includes(true));
}

// Those of the rows `among` that hold every word, and the columns that must be added to `shown` for the matches to be seen.
function search(columns, shown, text, among) {
  const words = searchWords(text).map((word) => wordHits(columns, word));
  const hitIn = (row) => ([column, found]) => found[column.codes[row]];
  const rows = among.filter((row) => words.every((hits) => hits.some(hitIn(row))));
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
  // Empty cells come last in both directions.
  const key = (row) => placeOf[column.codes[row]] ?? ordered.length;
  return rows.sort((a, b) => key(a) - key(b));
}
