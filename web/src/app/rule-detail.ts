// A rule's details: its counts, its trend, and some of the baskets behind it.

import { createElement, createHint } from "../dom";
import { formatNumber, pluralize } from "../numbers";
import { getItemNames, type Row } from "../views/result";
import { renderDetail } from "../views/row-detail";
import { renderTrendChart } from "../views/trend-chart";
import { fetchAnswer, fetchBaskets, getCells, type BasketSample, type Page, type Query } from "./api";
import { findTrendGrouping } from "./columns";
import { createAsyncElement } from "./messages";
import type { PartContext } from "./panel";

export const MAX_PERIODS = 200;

export function renderBaskets({ baskets, total_count: totalCount }: BasketSample, unit: string): HTMLElement[] {
  const renderBasket = ({ id, size, items }: BasketSample["baskets"][number]) =>
    createElement(
      "li",
      {},
      createElement("b", {}, id),
      ...items.map(([name, isInRule]) => createElement("span", { class: isInRule ? "tag passes" : "tag" }, name)),
      size > items.length ? `and ${formatNumber(size - items.length)} more` : "",
    );
  return [
    createHint(`The first ${baskets.length} of ${pluralize(totalCount, unit)}.`),
    createElement("ul", { class: "baskets" }, ...baskets.map(renderBasket)),
  ];
}

/** A period with less than this fraction of the largest one's baskets, such as an unfinished month, is left out. */
const MIN_PERIOD_FRACTION = 0.03;

/** Renders the column `measure` of `page`, whose first column has the periods. It is a fraction of which `count` is the part. */
export function renderTrend(container: HTMLElement, title: string, page: Page, measure: string): void {
  const [rates, counts, lhsCounts] = [measure, "count", "lhs_count"].map((name) =>
    getCells(page, name)?.map((cell) => Number(cell ?? NaN)),
  );
  const points = page.columns[0][1].map((period, index) => {
    return { period: String(period), rate: rates![index], size: lhsCounts?.[index] ?? counts![index] / rates![index] };
  });
  const minSize = MIN_PERIOD_FRACTION * Math.max(...points.map(({ size }) => size || 0));
  // Period labels start with the year, so their text order is their time order.
  const shownPoints = points
    .filter(({ period, size }) => period !== "" && !(size < minSize))
    .toSorted((a, b) => a.period.localeCompare(b.period));
  renderTrendChart(
    container,
    title,
    shownPoints.map(({ period }) => period),
    shownPoints.map(({ rate }) => rate),
  );
}

function createAsyncSection(title: string, fill: (container: HTMLElement) => Promise<void>): HTMLElement {
  return createElement("div", { class: "full" }, createElement("h4", {}, title), createAsyncElement(fill));
}

export function renderRuleDetail(row: Row, { query, data }: PartContext): HTMLElement {
  const detail = renderDetail(row);
  // `measure` counts within one basket of the whole data, so it cannot reproduce any other row.
  if (row.result.isSequential || row.fallback !== undefined || row.result.groupedBy !== null) return detail;
  const readOptions = Object.entries(query.options).filter(([name]) => name === "level" || name === "lhs_where");
  const options = {
    ...Object.fromEntries(readOptions),
    lhs: getItemNames(row, row.lhs),
    rhs: getItemNames(row, row.table.rhs),
  };
  const ruleQuery: Query = { files: query.files, shared: query.shared, command: "measure", options };
  const grouping = findTrendGrouping(data);
  if (grouping) {
    const fillTrend = async (container: HTMLElement) => {
      const trendQuery = {
        ...ruleQuery,
        options: { ...options, by: [grouping], columns: ["count,lhs_count,confidence"] },
      };
      renderTrend(container, "Confidence", (await fetchAnswer(trendQuery, { limit: MAX_PERIODS })).page, "confidence");
    };
    detail.append(createAsyncSection("Its trend", fillTrend));
  }
  const fillBaskets = async (container: HTMLElement) =>
    container.replaceChildren(...renderBaskets(await fetchBaskets(ruleQuery), row.result.unit));
  detail.append(createAsyncSection(`The ${row.result.unit}s behind it`, fillBaskets));
  return detail;
}
