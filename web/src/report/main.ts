// Entry point of the report of rules or itemsets: initializes the page, and re-renders it when the filters change.

import { getElement, observeWidth } from "../dom";
import { pluralize, formatNumber } from "../numbers";
import { renderForestPlot } from "../views/forest-plot";
import { renderHeatMap } from "../views/heat-map";
import { renderNetwork } from "../views/network";
import { renderFrequentItemsets, renderRankedRules } from "../views/rate-charts";
import type { Row } from "../views/result";
import { renderScatterPlot } from "../views/scatter-plot";
import { renderBasket, initBasket } from "./basket";
import { downloadCsv } from "./csv-export";
import { findMatchingItems, hasRules, itemNames, products, result, rowNoun, rows as allRows } from "./data";
import { renderChips, getFilteredRows, getFilterValue, initFilters, updateFilters } from "./filters";
import { initLinks } from "./links";
import { renderProduct, initProducts } from "./products";
import { getRowKey, groupByTable, renderTables, revealRow } from "./tables";

/** Printing renders all filtered rows up to this limit, which a browser can lay out in a few seconds. */
const MAX_PRINTED_ROWS = 10_000;

const hasBasket = document.querySelector("#basket") !== null;
let rows = allRows;

function openRow(row: Row): void {
  updateFilters({ open: getRowKey(row) });
  revealRow(row);
}

function renderCharts(): void {
  if (hasRules) renderScatterPlot(getElement("#scatter"), result, rows, openRow);
  const matches = getFilterValue("item") === "" ? [] : findMatchingItems(getFilterValue("item"));
  const selectedName = matches.length === 1 ? itemNames[matches[0]] : undefined;
  const toggleItem = (name: string) => updateFilters({ item: name === selectedName ? "" : name });
  renderNetwork(getElement("#network"), result, rows, toggleItem, selectedName);
  if (document.querySelector("#forest")) renderForestPlot(getElement("#forest"), result, rows);
}

function selectCategories(from: string, to: string, isSignificant: boolean): void {
  updateFilters({ from, to, significant: isSignificant ? "on" : "" });
  getElement("#tables").scrollIntoView();
}

function renderPage(): void {
  if (products) renderProduct();
  if (allRows.length === 0) return;
  rows = getFilteredRows();
  const filteredPrefix = rows.length === allRows.length ? "" : `${formatNumber(rows.length)} of `;
  getElement("#status").textContent = `${filteredPrefix}${pluralize(allRows.length, rowNoun)}`;
  renderChips();
  renderCharts();
  if (result.categories) renderHeatMap(getElement("#map"), result, getFilteredRows(["from", "to"]), selectCategories);
  if (hasRules) renderRankedRules(getElement("#ranked"), result, rows);
  else renderFrequentItemsets(getElement("#commonest"), result, rows);
  if (hasBasket) renderBasket();
  renderTables(rows);
}

function initRows(): void {
  initLinks();
  // Sticky table headers are offset by the filter form's height, which varies.
  new ResizeObserver(() =>
    document.body.style.setProperty("--filters", `${getElement("#filters").offsetHeight}px`),
  ).observe(getElement("#filters"));
  if (hasBasket) initBasket();
  // Unless the tables were sorted, the download has the order of the result.
  getElement("#download").onclick = () =>
    downloadCsv(
      getFilterValue("sort") === ""
        ? rows.toSorted((a, b) => a.resultIndex - b.resultIndex)
        : groupByTable(rows).flat(),
    );
  observeWidth(getElement("#network"), renderCharts);
  const revealOpenRow = () => rows.filter((row) => getRowKey(row) === getFilterValue("open")).forEach(revealRow);
  window.addEventListener("hashchange", revealOpenRow);
  revealOpenRow();
  window.addEventListener("beforeprint", () => {
    if (document.querySelector("#tables .more") && rows.length <= MAX_PRINTED_ROWS) renderTables(rows, true);
  });
}

// tables.ts captured the markup on import. Remove the static tables to avoid a second layout pass.
document.querySelector("#tables")?.replaceChildren();
document.documentElement.classList.add("has-script");
initFilters(renderPage);
if (products) initProducts();
if (allRows.length > 0) initRows();
