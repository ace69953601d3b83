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

const [plotlySource, data, codes] = await Promise.all([
  unpack("plotly").text(),
  unpack("data").json(),
  unpack("codes").arrayBuffer(),
]);
document.head.append(element("script", {}, plotlySource));
const doubles = fromBase64(byId("doubles").textContent).buffer;
const arrayIn = (buffer, [type, offset, length]) => new ARRAY_TYPES[type](buffer, offset, length);
for (const column of Object.values(data.tables).flat()) {
  column.codes = arrayIn(codes, column.codes);
  column.values ??= Array.from(arrayIn(doubles, column.doubles));
}
for (const [flag, text] of data.explanations) explanations.set(flag, text);
for (const section of document.querySelectorAll("section[hidden]")) section.hidden = false;
for (const place of document.querySelectorAll("[data-error-map]")) place.append(errorMapElement(place.dataset.errorMap));
byId("loading").hidden = true;
followAddress([startView(data), startTable(data)]);
