// Unpacks the data that packing.py wrote into the page, and starts each part of the page.
const ARRAY_TYPES = { int8: Int8Array, int16: Int16Array, int32: Int32Array, float32: Float32Array, float64: Float64Array };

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

function records(columns, rows = columns[0].codes.keys()) {
  return Array.from(rows, (row) => {
    const record = {};
    for (const { name, values, codes } of columns) record[name] = values[codes[row]] ?? null;
    return record;
  });
}

const [plotlySource, data, codes] = await Promise.all([
  unpack("plotly").text(),
  unpack("data").json(),
  unpack("codes").arrayBuffer(),
]);
document.head.append(element("script", {}, plotlySource));
const floats = fromBase64(byId("floats").textContent).buffer;
const arrayIn = (buffer, [type, offset, length]) => new ARRAY_TYPES[type](buffer, offset, length);
for (const column of Object.values(data.tables).flat()) {
  column.codes = arrayIn(codes, column.codes);
  column.values ??= Array.from(arrayIn(floats, column.floats));
}
for (const [name, text] of data.explanations) explanations.set(name, text);
Object.assign(phrases, data.phrases);
codeSpan = new RegExp(data.codeSpan);

const byName = (columns) => new Map(columns.map((column) => [column.name, column]));
const anyColumn = byName([...data.tables.rows, ...data.tables.facts]);
const cells = (name, row) => cellOf(anyColumn.get(name), row);
const everyRow = [...data.tables.rows[0].codes.keys()];

function prepareFor(printing) {
  setPrinting(printing);
  fitGrid();
}
window.onbeforeprint = () => prepareFor(true);
window.onafterprint = () => prepareFor(false);
matchMedia("print").onchange = ({ matches }) => prepareFor(matches);

byId("loading").hidden = true;
followAddress([startScope(data, everyRow, cells), startFindings(data), startView(data), startTrouble(cells), startTable(data.tables.rows, byName(data.tables.facts), everyRow, cells)]);
