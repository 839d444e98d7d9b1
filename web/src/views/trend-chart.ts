// A line chart of a rate in each period.

import { axisBottom, axisLeft } from "d3-axis";
import { scaleLinear, scalePoint } from "d3-scale";
import { line } from "d3-shape";
import { createSvgElement } from "../dom";
import { formatPercent } from "../numbers";
import { createChart, createLabel, renderAxis } from "./chart";
import { createSaveButton } from "./svg-export";

const HEIGHT = 200;
const MARGIN = { left: 46, right: 30, top: 26, bottom: 26 };
const MIN_TICK_DISTANCE = 80;

/** Renders `rates`, which are NaN for a period without one. */
export function renderTrendChart(container: HTMLElement, title: string, periods: string[], rates: number[]): void {
  const width = container.clientWidth;
  const [right, bottom] = [width - MARGIN.right, HEIGHT - MARGIN.bottom];
  const x = scalePoint(periods, [MARGIN.left, right]).padding(0.3);
  const y = scaleLinear([0, Math.max(...rates.map((rate) => rate || 0)) || 1], [bottom, MARGIN.top]).nice(4);
  const tickStep = Math.ceil(MIN_TICK_DISTANCE / x.step());
  const points = periods.map((period, index): [number, number] => [x(period)!, y(rates[index])]);
  const chart = createChart(title, width, HEIGHT);
  chart.append(
    renderAxis(axisBottom(x).tickValues(periods.filter((_, index) => index % tickStep === 0)), 0, bottom, 0),
    renderAxis(axisLeft<number>(y).ticks(4).tickFormat(formatPercent), MARGIN.left, 0, right - MARGIN.left),
    createLabel(title, 0, 12),
    createSvgElement("path", { class: "interval", d: line().defined(([, top]) => top >= 0)(points) ?? "" }),
    ...points.flatMap(([cx, cy], index) => {
      const tooltip = createSvgElement("title", {}, `${periods[index]}: ${formatPercent(rates[index])}`);
      return cy >= 0 ? [createSvgElement("circle", { cx, cy, r: 3.5 }, tooltip)] : [];
    }),
  );
  container.replaceChildren(chart, createSaveButton("trend", chart));
}
