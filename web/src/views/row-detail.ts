// The details of an expanded row: its 2×2 contingency table, and the rate for each antecedent item.

import { formatAntecedent, getConfidenceInterval, getItemCounts, getMeasure, type Row } from "./result";
import { createTable, createHint, createElement } from "../dom";
import { formatPercent, formatNumber } from "../numbers";
import { renderBars, type RateBar } from "./rate-charts";

function renderContingencyTable(row: Row): HTMLElement {
  const { count, lhsCount, table } = row;
  const [rhsCount, caseCount] = [getMeasure(row, "rhs_count"), getMeasure(row, "cases")];
  const renderCells = (withRhsCount: number, rowTotal: number) =>
    [withRhsCount, rowTotal - withRhsCount, rowTotal].map((cellCount) =>
      createElement("td", {}, formatNumber(cellCount)),
    );
  return createTable(
    [
      `Number of ${row.result.unit}s`,
      `${row.result.isSequential ? "Followed by" : "With"} ${table.title}`,
      "Without",
      "All",
    ],
    [
      [`With ${formatAntecedent(row)}`, ...renderCells(count, lhsCount)],
      ["Without", ...renderCells(rhsCount - count, caseCount - lhsCount)],
      ["All", ...renderCells(rhsCount, caseCount)],
    ],
  );
}

function computeRateBars(row: Row): RateBar[] {
  const { lhs, count, lhsCount, baseRate, confidence, expectedRate } = row;
  const { isAdjusted, isNegative, names: itemNames, unit: unitNoun } = row.result;
  const overallBar = {
    label: [`All ${unitNoun}s`],
    rate: baseRate,
    count: getMeasure(row, "rhs_count"),
    denominator: getMeasure(row, "cases"),
    isHighlighted: false,
  };
  const itemBars = lhs.map((item, index) => {
    const [itemCount, denominator] = getItemCounts(row, index);
    return {
      label: [`With ${itemNames[item]}`],
      rate: getMeasure(row, `lhs${index + 1}_confidence`),
      count: itemCount,
      denominator,
      isHighlighted: false,
    };
  });
  const ruleBar = {
    label: [`With ${formatAntecedent(row)}`],
    rate: confidence,
    count,
    denominator: lhsCount,
    isHighlighted: true,
  };
  const expectedBar = {
    label: [`Expected, from similar ${unitNoun}s`],
    rate: expectedRate,
    count: NaN,
    denominator: lhsCount,
    isHighlighted: false,
  };
  // Basket size can make a negative association appear positive against the overall rate, so omit that bar.
  const baselineBars = !isAdjusted ? [overallBar] : isNegative ? [expectedBar] : [overallBar, expectedBar];
  // Saved rules may lack any of these rates.
  const referenceBars = [...baselineBars, ...(lhs.length > 1 ? itemBars : [])];
  return [...referenceBars.filter(({ rate }) => !Number.isNaN(rate)), ruleBar];
}

function formatSignificance(row: Row): string {
  const [low, high] = getConfidenceInterval(row);
  const intervalText = Number.isNaN(low + high)
    ? ""
    : `The 95% interval of this rate is ${formatPercent(low)} to ${formatPercent(high)}.`;
  if (!row.result.isTested || Number.isNaN(row.pValue)) return intervalText;
  const pValueText = row.pValue < 1e-300 ? "p < 1e-300" : `p = ${row.pValue.toPrecision(2)}`;
  return `${intervalText} ${row.isSignificant ? "It passes the test" : "It does not pass the test"} (${pValueText}).`;
}

export function renderDetail(row: Row): HTMLElement {
  const hasCounts = ["count", "lhs_count", "rhs_count", "cases"].every((measure) => getMeasure(row, measure) >= 0);
  const countsHeading = createElement("h4", {}, row.result.isWeighted ? "The unweighted counts" : "The counts");
  return createElement(
    "div",
    {},
    ...(hasCounts ? [createElement("div", {}, countsHeading, renderContingencyTable(row))] : []),
    createElement(
      "div",
      {},
      createElement("h4", {}, `Share ${row.result.isSequential ? "followed by" : "with"} ${row.table.title}`),
      ...renderBars(row.result, computeRateBars(row)),
      createHint(formatSignificance(row)),
    ),
  );
}
