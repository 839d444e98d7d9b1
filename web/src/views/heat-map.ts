// A heat map of the rules between categories.

import type { Result, Row } from "./result";
import { bindActivation, createHint, createSvgElement } from "../dom";
import { selectTopK } from "../collections";
import { pluralize } from "../numbers";
import { createSaveButton } from "./svg-export";

const MAX_CATEGORIES = 16;
const CELL_SIZE = 34;

const getCategories = (row: Row, items: number[]) => new Set(items.map((item) => row.result.categories![item]));
const getCategoryPairs = (row: Row) =>
  [...getCategories(row, row.lhs)].flatMap((lhsCategory) =>
    [...getCategories(row, row.table.rhs)].map((rhsCategory) => [lhsCategory, rhsCategory]),
  );

/** Renders the counts of `rows`. Activating a cell calls `onSelect`, with whether only significant rows were counted. */
export function renderHeatMap(
  container: HTMLElement,
  result: Result,
  rows: Row[],
  onSelect: (lhsCategory: string, rhsCategory: string, isSignificant: boolean) => void,
): void {
  // Prefer significant rules, because counts of non-significant rules only reflect category size.
  const needsSignificance = result.rows.some((row) => row.isSignificant);
  const pairs = rows.filter((row) => row.isSignificant || !needsSignificance).flatMap(getCategoryPairs);
  if (pairs.length === 0) return container.replaceChildren(createHint(`There is no ${result.noun} to count.`));
  const topCategories = selectTopK(
    Map.groupBy(pairs.flat(), String),
    MAX_CATEGORIES,
    ([, occurrences]) => occurrences.length,
  ).map(([name]) => name);
  const pairGroups = Map.groupBy(pairs, (pair) => JSON.stringify(pair));
  const maxCount = [...pairGroups.values()].reduce((maximum, group) => Math.max(maximum, group.length), 1);
  const labelWidth = 12 + 8 * Math.max(...topCategories.map((name) => name.length));
  const [labelHeight, gridSize] = [0.75 * labelWidth, CELL_SIZE * topCategories.length];
  const renderCell = (lhsCategory: string, rhsCategory: string, x: number, y: number) => {
    const count = pairGroups.get(JSON.stringify([lhsCategory, rhsCategory]))?.length ?? 0;
    const square = createSvgElement("rect", {
      x,
      y,
      width: CELL_SIZE - 2,
      height: CELL_SIZE - 2,
      "fill-opacity": 0.06 + 0.45 * Math.sqrt(count / maxCount),
    });
    if (count === 0) return square;
    const label = `${lhsCategory} → ${rhsCategory}: ${pluralize(count, result.noun)}`;
    const countLabel = createSvgElement(
      "text",
      { x: x + CELL_SIZE / 2 - 1, y: y + 21, "text-anchor": "middle" },
      String(count),
    );
    const title = createSvgElement("title", {}, label);
    const element = createSvgElement("g", { "aria-label": label }, title, square, countLabel);
    bindActivation(element, () => onSelect(lhsCategory, rhsCategory, needsSignificance));
    return element;
  };
  const elements = topCategories.flatMap((lhsCategory, rowIndex) => [
    createSvgElement(
      "text",
      { x: labelWidth - 6, y: labelHeight + CELL_SIZE * rowIndex + 21, "text-anchor": "end" },
      lhsCategory,
    ),
    createSvgElement(
      "text",
      { transform: `translate(${labelWidth + CELL_SIZE * rowIndex + 16},${labelHeight - 6}) rotate(-45)` },
      lhsCategory,
    ),
    ...topCategories.map((rhsCategory, columnIndex) =>
      renderCell(lhsCategory, rhsCategory, labelWidth + CELL_SIZE * columnIndex, labelHeight + CELL_SIZE * rowIndex),
    ),
  ]);
  const [width, height] = [labelWidth + gridSize + labelHeight, labelHeight + gridSize];
  const chart = createSvgElement(
    "svg",
    { class: "map", viewBox: `0 0 ${width} ${height}`, width, role: "group", "aria-label": "Map of categories" },
    ...elements,
  );
  container.replaceChildren(chart, createSaveButton("map", chart));
}
