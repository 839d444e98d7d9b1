// A forest plot of risk ratios and their confidence intervals, on a logarithmic axis.

import { axisBottom } from "d3-axis";
import { scaleLog } from "d3-scale";
import { selectTopK } from "../collections";
import { createHint, createSvgElement } from "../dom";
import { formatDecimal } from "../numbers";
import { createChart, createLabel, renderAxis, wrapText } from "./chart";
import { formatRow, getMeasure, type Result, type Row } from "./result";
import { createSaveButton } from "./svg-export";

const MAX_ROWS = 15;
const LINE_HEIGHT = 15;
const CHAR_WIDTH = 7;
const FIGURES_WIDTH = 150;
/** In a narrower chart, each row's text is above its interval and not beside it. */
const MIN_SIDE_BY_SIDE_WIDTH = 640;

export function renderForestPlot(container: HTMLElement, result: Result, rows: Row[]): void {
  const measure = result.hasAdjustedRisks ? "adjusted_relative_risk" : "relative_risk";
  const getRatios = (row: Row) => ["", "_low", "_high"].map((suffix) => getMeasure(row, measure + suffix));
  // Rank significant rows first, then by the interval bound nearer to 1, which penalizes small samples.
  const topRows = selectTopK(
    rows.filter((row) => getRatios(row).every((ratio) => ratio > 0 && ratio < Infinity)),
    MAX_ROWS,
    (row) => Math.max(Math.log(getRatios(row)[1]), -Math.log(getRatios(row)[2])) + 100 * Number(row.isSignificant),
  );
  if (topRows.length === 0) return container.replaceChildren(createHint("No ratio here has an interval."));

  const width = container.clientWidth;
  const isStacked = width < MIN_SIDE_BY_SIDE_WIDTH;
  const [left, right] = [isStacked ? 12 : 0.42 * width, width - FIGURES_WIDTH];
  const ratios = topRows.flatMap(getRatios);
  const scale = scaleLog([Math.min(1, ...ratios) / 1.2, Math.max(1, ...ratios) * 1.2], [left, right]);
  const isFailing = (row: Row) => result.isTested && !row.isSignificant;
  let bottom = 0;
  const rowElements = topRows.map((row) => {
    const groupPrefix = result.groupedBy === null ? "" : `${row.table.group.label}: `;
    const lines = wrapText(groupPrefix + formatRow(row), Math.floor((isStacked ? width : left - 8) / CHAR_WIDTH));
    const [top, textHeight] = [bottom, LINE_HEIGHT * lines.length];
    const y = top + (isStacked ? textHeight + 13 : textHeight / 2 + 4);
    bottom += textHeight + (isStacked ? 24 : 9);
    const [ratio, low, high] = getRatios(row);
    return createSvgElement(
      "g",
      { class: isFailing(row) ? "estimate failing" : "estimate" },
      createSvgElement("line", {
        x1: scale(1),
        x2: scale(1),
        y1: isStacked ? y - 8 : top,
        y2: bottom,
        class: "neutral",
      }),
      ...lines.map((line, index) => createLabel(line, 0, top + LINE_HEIGHT * (index + 1))),
      createSvgElement("line", { x1: scale(low), x2: scale(high), y1: y, y2: y, class: "interval" }),
      createSvgElement("circle", { cx: scale(ratio), cy: y, r: 4 }),
      createLabel(`${formatDecimal(ratio)} (${formatDecimal(low)} to ${formatDecimal(high)})`, width, y + 4, "end"),
    );
  });
  const caption = [
    `${result.hasAdjustedRisks ? "Adjusted" : "Crude"}${result.isWeighted ? ", weighted" : ""} risk ratio`,
    "with its 95% confidence interval (log scale).",
    topRows.some(isFailing) ? "A hollow point does not pass the test." : "",
  ];
  const captionLines = wrapText(caption.join(" "), Math.floor(width / CHAR_WIDTH));
  const chart = createChart("Forest plot", width, bottom + 30 + LINE_HEIGHT * captionLines.length);
  chart.append(
    renderAxis(axisBottom(scale).ticks((right - left) / 50, "~g"), 0, bottom, isStacked ? 4 : bottom),
    ...rowElements,
    ...captionLines.map((line, index) => createLabel(line, width / 2, bottom + 38 + LINE_HEIGHT * index, "middle")),
  );
  container.replaceChildren(chart, createSaveButton("forest plot", chart));
}
