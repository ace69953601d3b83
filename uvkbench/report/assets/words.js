// Numbers and sentences as people read them.
const THREE_DIGITS = new Intl.NumberFormat("en", { minimumSignificantDigits: 3, maximumSignificantDigits: 3 });
const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const figure = (value) => (Math.abs(value) < 100 ? THREE_DIGITS : WHOLE).format(value);
const counted = (count, noun) => `${WHOLE.format(count)} ${noun}${count === 1 ? "" : "s"}`;

// The phrases that the terminal uses too. They come with the data, so that each is written in one place.
const phrases = {};

const LARGE_AXIS_VALUE = /(?<=\w=)([1-9][0-9]{4,14})(?![\w-]|\.\w)/g;
const withCommas = (text) => text.replace(LARGE_AXIS_VALUE, (digits) => WHOLE.format(digits));

// The style draws these commas, so that `n=1048576` can be copied to a command line, where commas separate values.
function withDrawnCommas(text) {
  const groups = (digits) => WHOLE.format(digits).split(",").map((group) => element("span", {}, group));
  return text.split(LARGE_AXIS_VALUE).map((part, place) => (place % 2 ? element("span", { className: "digits" }, ...groups(part)) : part));
}

// A sentence as nodes, with what stands in backticks set as code.
let codeSpan;
const prose = (text) => text.split(codeSpan).flatMap((part, place) => (place % 2 ? element("code", {}, part) : withDrawnCommas(part)));
const paragraph = (text, className = "") => element("p", { className }, ...prose(text));
