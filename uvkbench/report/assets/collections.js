function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

const distinct = (items) => [...new Set(items)];
const naturalOrder = new Intl.Collator("en", { numeric: true }).compare;
const wordsOf = (text) => text.split(/\s+/).filter(Boolean);

// At most `limit` of the items, evenly spread, and the last.
function thinned(items, limit) {
  const step = Math.ceil(items.length / limit);
  return items.filter((_, index) => index % step === 0 || index === items.length - 1);
}
