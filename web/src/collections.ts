// Top-k selection, which runs on every input event.

/** Returns the top `limit` entries by descending score. Entries with a NaN score are skipped. */
export function selectTopK<T>(entries: Iterable<T>, limit: number, computeScore: (entry: T) => number): T[] {
  const topEntries: [number, T][] = [];
  for (const entry of entries) {
    const score = computeScore(entry);
    if (Number.isNaN(score) || (topEntries.length === limit && score <= topEntries[limit - 1][0])) continue;
    const insertIndex = topEntries.findIndex(([otherScore]) => otherScore < score);
    topEntries.splice(insertIndex < 0 ? topEntries.length : insertIndex, 0, [score, entry]);
    if (topEntries.length > limit) topEntries.pop();
  }
  return topEntries.map(([, entry]) => entry);
}
