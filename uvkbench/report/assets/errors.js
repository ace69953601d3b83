// The cell `error_map` of a wrong row as a picture: a square for each block of the output, darker where more is wrong.
const ERROR_MAP = /^shape=([0-9x]+) block=([0-9x]+)((?: [0-9]{1,32}){1,16})$/;

function errorMapElement(text) {
  const [, shape, block, digits] = ERROR_MAP.exec(text) ?? [];
  if (!digits) return text;
  const lines = wordsOf(digits);
  const square = (digit) => element("i", digit > 0 ? { className: "wrong", style: `opacity: ${0.4 + digit / 15}` } : {});
  const sides = (sizes) => sizes.split("x").map(Number).map(WHOLE.format).join(" × ");
  const isOneAxis = shape.split("x").filter((side) => side > 1).length < 2;
  const order = isOneAxis && lines.length > 1 ? ", line after line" : "";
  const caption = `The output of ${sides(shape)} in blocks of ${sides(block)}${order}. Red is wrong.`;
  const squares = lines.map((line) => element("div", {}, ...[...line].map(square)));
  const picture = element("div", { role: "img", ariaLabel: "A map of the wrong elements" }, ...squares);
  return element("figure", { className: "error-map" }, picture, element("figcaption", { className: "hint" }, caption));
}
