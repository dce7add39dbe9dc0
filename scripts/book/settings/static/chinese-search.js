// Sphinx splits a query at spaces, and Chinese has none. This replaces its splitQuery.
// The index holds no single characters, so those between two known words are skipped.
function indexedWords(text) {
  const isIndexed = (word) => [Search._index.terms, Search._index.titleterms].some((all) => word in all);
  if (text.length < 2) return [];
  let length = text.length;
  while (length > 1 && !isIndexed(text.slice(0, length))) length -= 1;
  const rest = indexedWords(text.slice(length));
  return length > 1 ? [text.slice(0, length), ...rest] : rest;
}

var splitQuery = (query) =>
  query
    .split(/(\p{Script=Han}+)|[^\p{Letter}\p{Number}_]+/u)
    .filter(Boolean)
    .flatMap((part) => {
      const words = /\p{Script=Han}/u.test(part) ? indexedWords(part) : [];
      return words.length ? words : part;
    });
