// Name matching that ignores case and whitespace, as the CLI does.

export const normalizeName = (name: string) => name.normalize("NFKC").toLowerCase().trim().replace(/\s+/g, " ");

const removePunctuation = (name: string) => name.replace(/\p{P}/gu, "") || name;

/**
 * Returns a search function over `names`. It yields the indices of exact matches of a name or of its entry in `ids`, or
 * else of the names that contain every word of `text`, with or without their punctuation.
 */
export function createMatcher(names: string[], ids: string[] = []): (text: string) => number[] {
  const keys = names.map(normalizeName);
  const bareKeys = keys.map(removePunctuation);
  return (text) => {
    if (names.includes(text)) return [names.indexOf(text)];
    const query = normalizeName(text);
    const indices = [...keys.keys()];
    const exactMatches = indices.filter((index) => keys[index] === query || ids[index]?.toLowerCase() === query);
    const words = query.split(" ");
    const hasWord = (index: number, word: string) => keys[index].includes(word) || bareKeys[index].includes(word);
    return exactMatches.length > 0
      ? exactMatches
      : indices.filter((index) => words.every((word) => hasWord(index, word)));
  };
}
