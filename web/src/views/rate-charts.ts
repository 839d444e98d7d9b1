// Horizontal rate charts: bars, or points with confidence intervals.

import { formatAntecedent, getConfidenceInterval, type Result, type Row } from "./result";
import { createHint, createElement, type Child } from "../dom";
import { selectTopK } from "../collections";
import { formatPercent, formatNumber } from "../numbers";

const MAX_RATES = 12;
const WEIGHTING_NOTE = " Rates are weighted, and counts are unweighted.";

/** Creates a chart mark from `start` to `end`, both fractions of the axis length. */
function createMark(className: string, start: number, end?: number): HTMLElement {
  const width = end === undefined ? "" : `;width:${100 * (end - start) || 0}%`;
  return createElement("span", { class: className, style: `left:${100 * start || 0}%${width}` });
}

function renderRate(
  label: Child[],
  marks: HTMLElement[],
  rate: number,
  count: number,
  denominator: number,
): HTMLElement {
  const countText = Number.isNaN(count + denominator) ? "" : `${formatNumber(count)} of ${formatNumber(denominator)}`;
  return createElement(
    "div",
    { class: "rate" },
    createElement("span", {}, ...label),
    createElement("span", { class: "track" }, ...marks),
    createElement("b", {}, formatPercent(rate)),
    createElement("small", {}, countText),
  );
}

export interface RateBar {
  label: Child[];
  /** Differs from `count / denominator` if survey weights are used. */
  rate: number;
  count: number;
  denominator: number;
  isHighlighted: boolean;
}

export function renderBars({ isWeighted }: Result, bars: RateBar[]): HTMLElement[] {
  const maxRate = Math.max(...bars.map(({ rate }) => rate || 0));
  const elements = bars.map(({ label, rate, count, denominator, isHighlighted }) => {
    const element = renderRate(label, [createMark("bar", 0, rate / maxRate)], rate, count, denominator);
    element.classList.toggle("strong", isHighlighted);
    return element;
  });
  return isWeighted ? [...elements, createHint(WEIGHTING_NOTE)] : elements;
}

function renderLabel(row: Row): Child[] {
  const groupTag =
    row.result.groupedBy === null ? [] : [" ", createElement("span", { class: "tag" }, row.table.group.label)];
  return [formatAntecedent(row), ...groupTag];
}

/**
 * Renders the top itemsets by support. Singletons would dominate, so they are shown only if there is no larger itemset.
 */
export function renderFrequentItemsets(container: HTMLElement, result: Result, rows: Row[]): void {
  const multiItemRows = rows.filter((row) => row.lhs.length > 1);
  const topRows = selectTopK(multiItemRows.length > 0 ? multiItemRows : rows, MAX_RATES, (row) => row.support);
  const toRateBar = (row: Row) => ({
    label: renderLabel(row),
    rate: row.support,
    count: row.count,
    denominator: row.table.group.total ?? NaN,
    isHighlighted: true,
  });
  container.replaceChildren(...renderBars(result, topRows.map(toRateBar)));
}

/**
 * Renders the top rules if all `rows` have the same consequent. Ranks by the conservative interval bound, which
 * penalizes small samples.
 */
export function renderRankedRules(panel: HTMLElement, result: Result, rows: Row[]): void {
  const hasOneConsequent = rows.every((row) => row.table.title === rows[0].table.title);
  const charts = [false, true].flatMap((isLower) => {
    const matchingRows = hasOneConsequent ? rows.filter((row) => row.isLower === isLower) : [];
    return renderRanking(result, matchingRows, isLower);
  });
  panel.hidden = charts.length === 0;
  panel.replaceChildren(...charts);
}

function renderRanking(result: Result, rows: Row[], isLower: boolean): HTMLElement[] {
  const { isAdjusted, isWeighted, groupedBy, unit: unitNoun } = result;
  const topRows = selectTopK(rows, MAX_RATES, (row) =>
    isLower ? -getConfidenceInterval(row)[1] : getConfidenceInterval(row)[0],
  );
  // Saved rules may have no intervals.
  if (topRows.length === 0) return [];
  const getBaselineRate = (row: Row) => (isAdjusted ? row.expectedRate : row.baseRate);
  const axisMax =
    1.02 * Math.max(...topRows.map((row) => Math.max(getConfidenceInterval(row)[1], getBaselineRate(row) || 0)));
  const renderInterval = (row: Row) => {
    const [low, high] = getConfidenceInterval(row);
    const marks = [
      ...(Number.isNaN(getBaselineRate(row)) ? [] : [createMark("base", getBaselineRate(row) / axisMax)]),
      createMark("range", low / axisMax, high / axisMax),
      createMark("dot", row.confidence / axisMax),
    ];
    return renderRate(renderLabel(row), marks, row.confidence, row.count, row.lhsCount);
  };
  // With missing values, each rule has the base rate of its own complete cases.
  const hasOneBaseRate = topRows.every((row) => row.baseRate === topRows[0].baseRate);
  const ungroupedText = hasOneBaseRate ? `, ${formatPercent(topRows[0].baseRate)}` : " that are complete for the rule";
  const scopeText = groupedBy === null ? ungroupedText : " of the group";
  const population = isAdjusted ? `similar ${unitNoun}s` : `all ${unitNoun}s${scopeText}`;
  const baselineText = Number.isNaN(getBaselineRate(topRows[0]))
    ? ""
    : ` The dotted line is the rate in ${population}.`;
  const orderText = `ranked by the ${isLower ? "high" : "low"} end`;
  return [
    createElement("h3", {}, `Where ${topRows[0].table.title} is ${isLower ? "least" : "most"} likely`),
    createHint(`Each rate with its 95% interval, ${orderText}.${baselineText}${isWeighted ? WEIGHTING_NOTE : ""}`),
    ...topRows.map(renderInterval),
  ];
}
