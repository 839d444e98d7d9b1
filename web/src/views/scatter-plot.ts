// A scatter plot of support against lift.

import { axisBottom, axisLeft } from "d3-axis";
import { scaleLinear, scaleLog, type ScaleContinuousNumeric } from "d3-scale";
import { pointer } from "d3-selection";
import { createElement, createSvgElement } from "../dom";
import { formatDecimal, formatPercent, formatNumber } from "../numbers";
import { createChart, createLabel, renderAxis } from "./chart";
import { formatRow, type Result, type Row } from "./result";
import { createSaveButton } from "./svg-export";

const HEIGHT = 340;
const MARGIN = { left: 46, right: 16, top: 26, bottom: 38 };
/** Maximum pointer distance, in pixels, for selecting a point. */
const HIT_RADIUS = 14;

/** The row most recently selected by clicking a point. */
let lastSelectedRow: Row | undefined;

interface Scale {
  toPixel: ScaleContinuousNumeric<number, number>;
  ticks: number[];
  labelSuffix: string;
}

/** Creates a scale over the pixel `range`, logarithmic if `values` span a factor of 8 or more. */
function createScale(values: number[], range: [number, number]): Scale {
  const positiveValues = values.filter((value) => value > 0);
  const minValue = positiveValues.reduce((a, b) => Math.min(a, b), positiveValues[0] ?? 1);
  const maxValue = positiveValues.reduce((a, b) => Math.max(a, b), minValue);
  if (maxValue / minValue < 8) {
    const toPixel = scaleLinear([0, 1.02 * maxValue], range).nice(5);
    return { toPixel, ticks: toPixel.ticks(5), labelSuffix: "" };
  }
  const toPixel = scaleLog([minValue / 1.2, maxValue * 1.2], range).clamp(true);
  const leadingDigits = maxValue / minValue > 200 ? "1" : "125";
  const ticks = toPixel.ticks().filter((tick) => leadingDigits.includes(tick.toExponential()[0]));
  return { toPixel, ticks, labelSuffix: " (log scale)" };
}

/** Renders `rows` over the other rows of `result`. Clicking a point calls `onSelect` with its row. */
export function renderScatterPlot(
  container: HTMLElement,
  result: Result,
  rows: Row[],
  onSelect: (row: Row) => void,
): void {
  const width = container.clientWidth;
  const [right, bottom] = [width - MARGIN.right, HEIGHT - MARGIN.bottom];
  const x = createScale(
    result.rows.map((row) => row.support),
    [MARGIN.left, right],
  );
  const y = createScale(
    result.rows.map((row) => row.lift),
    [bottom, MARGIN.top],
  );
  const radius = result.rows.length > 5000 ? 1.5 : result.rows.length > 400 ? 2.5 : 4;
  const locateRow = (row: Row) => [x.toPixel(row.support), y.toPixel(row.lift)];
  // There can be 50,000 points, so they are zero-length strokes of one path, at most one for each pixel.
  const renderPoints = (pointRows: Row[], className: string) => {
    const points = pointRows.filter((row) => row.lift >= 0).map((row) => `M${locateRow(row).map(Math.round)}h0`);
    const attributes = {
      "stroke-width": 2 * radius,
      "stroke-linecap": className === "interactions" ? "square" : "round",
    };
    return createSvgElement("path", { class: className, d: [...new Set(points)].join(""), ...attributes });
  };
  const chart = createChart("Scatter plot of support against lift", width, HEIGHT);
  const independenceY = y.toPixel(1);
  chart.append(
    renderAxis(
      axisBottom<number>(x.toPixel).tickValues(x.ticks).tickFormat(formatPercent),
      0,
      bottom,
      bottom - MARGIN.top,
    ),
    renderAxis(
      axisLeft<number>(y.toPixel).tickValues(y.ticks).tickFormat(formatNumber),
      MARGIN.left,
      0,
      right - MARGIN.left,
    ),
    createLabel(`Support${x.labelSuffix}`, (MARGIN.left + right) / 2, HEIGHT - 4, "middle"),
    createLabel(`Lift${y.labelSuffix}`, 0, 12),
    renderPoints(rows.length < result.rows.length ? result.rows : [], "filtered-out"),
    renderPoints(
      rows.filter((row) => !row.isInteraction),
      "points",
    ),
    renderPoints(
      rows.filter((row) => row.isInteraction),
      "interactions",
    ),
  );
  if (independenceY > MARGIN.top && independenceY < bottom)
    chart.append(
      createSvgElement("line", { class: "neutral", x1: MARGIN.left, x2: right, y1: independenceY, y2: independenceY }),
    );
  if (result.rows.some((row) => row.isInteraction))
    chart.append(
      createSvgElement("text", { class: "key", x: right, y: 12, "text-anchor": "end" }, "■ possible interaction"),
    );

  const tooltip = createElement("div", { class: "tip", hidden: "" });
  /** Returns the rows at the point nearest the pointer. A rule and its converse have the same coordinates. */
  const findNearestRows = (event: MouseEvent) => {
    const [pointerX, pointerY] = pointer(event, chart);
    const distances = rows.map(locateRow).map(([left, top]) => Math.hypot(left - pointerX, top - pointerY));
    const minDistance = distances.reduce((minimum, distance) => (distance < minimum ? distance : minimum), HIT_RADIUS);
    return rows.filter((_, index) => distances[index] === minDistance);
  };
  chart.onmousemove = (event) => {
    const [row, ...otherRows] = findNearestRows(event);
    tooltip.hidden = !row;
    chart.style.cursor = row ? "pointer" : "";
    if (!row) return;
    const countText = Number.isNaN(row.count) ? "" : `count ${formatNumber(row.count)}, `;
    const measuresText = `${countText}confidence ${formatDecimal(row.confidence)}, lift ${formatDecimal(row.lift)}`;
    const overlapText = otherRows.length > 0 ? `\nand ${otherRows.length} more here: click again for each` : "";
    tooltip.textContent = `${formatRow(row)}\n${measuresText}${overlapText}`;
    const top = locateRow(row)[1];
    tooltip.style.insetBlock = top < HEIGHT / 2 ? `${top + 16}px auto` : `auto ${HEIGHT - top + 16}px`;
  };
  chart.onmouseleave = () => (tooltip.hidden = true);
  chart.onclick = (event) => {
    const nearestRows = findNearestRows(event);
    if (nearestRows.length === 0) return;
    lastSelectedRow = nearestRows[(nearestRows.indexOf(lastSelectedRow!) + 1) % nearestRows.length];
    onSelect(lastSelectedRow);
  };
  container.replaceChildren(
    createElement("div", { class: "scatter" }, chart, tooltip),
    createSaveButton("scatter plot", chart),
  );
}
