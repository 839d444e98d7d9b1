// The report's findings and charts, as parts of a panel.

import { createButton, createElement, createHint } from "../dom";
import { formatNumber } from "../numbers";
import { renderForestPlot } from "../views/forest-plot";
import { renderHeatMap } from "../views/heat-map";
import { renderNetwork } from "../views/network";
import { renderFrequentItemsets, renderRankedRules } from "../views/rate-charts";
import { formatRow, type Result, type Row } from "../views/result";
import { renderScatterPlot } from "../views/scatter-plot";
import { linkProducts, parseFragment } from "./fragments";
import type { Part, PartContext } from "./panel";
import { MAX_PERIODS, renderRuleDetail, renderTrend } from "./rule-detail";
import { updateState } from "./state";

/** Defines a part that draws the best rules or itemsets. */
function defineOverviewPart(render: (container: HTMLElement, overview: Result, context: PartContext) => void): Part {
  return {
    needsOverview: true,
    render: (container, context) => context.overview && render(container, context.overview, context),
  };
}

/** Appends a titled chart area to `container`, and returns the area. */
function appendFigure(container: HTMLElement, title: string, hint: string): HTMLElement {
  const area = createElement("div");
  container.append(createElement("div", {}, createElement("h4", {}, title), createHint(hint), area));
  return area;
}

function openDialog(title: string, content: HTMLElement): void {
  const closeButton = createButton("Close", () => dialog.close());
  const heading = createElement("div", { class: "actions" }, createElement("h3", {}, title), closeButton);
  const dialog = createElement("dialog", { "aria-label": title, closedby: "any" }, heading, content);
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
}

const openRuleDialog = (row: Row, context: PartContext) => openDialog(formatRow(row), renderRuleDetail(row, context));

function renderFindings(container: HTMLElement, overview: Result, context: PartContext): void {
  const findings = parseFragment(context.answer.page.overview!.findings);
  findings.removeAttribute("id");
  findings.querySelector("h2")!.remove();
  findings.querySelectorAll("a").forEach((link) => {
    const findingRow = overview.rows.find((row) => row.resultIndex === Number(link.dataset.row))!;
    const button = createButton("Details", () => openRuleDialog(findingRow, context), { class: "link" });
    link.replaceWith(overview.hasRules ? button : "");
  });
  linkProducts(findings.querySelectorAll(".name"), context);
  container.replaceChildren(findings);
}

export const findingsPart = defineOverviewPart(renderFindings);

/** The first findings only, which leave room for a table. */
export const leadingFindingsPart = defineOverviewPart((container, overview, context) => {
  renderFindings(container, overview, context);
  container.querySelectorAll("ol > :nth-child(n + 3)").forEach((finding) => finding.remove());
});

function renderCharts(container: HTMLElement, overview: Result, context: PartContext): void {
  const { rows, hasRules, isSequential, isNegative, noun } = overview;
  container.replaceChildren();
  container.classList.add("panels");
  const scope =
    rows.length < context.answer.page.row_count ? ` Of the best ${formatNumber(rows.length)} ${noun}s.` : "";
  const firstArea = hasRules
    ? appendFigure(container, "Support against lift", `Common ${noun}s lie to the right. Click one to open it.${scope}`)
    : appendFigure(container, "Commonest itemsets", "The share of baskets that hold each.");
  const relation = isSequential ? "follow each other" : isNegative ? "avoid each other" : "go together";
  const networkArea = appendFigure(container, `Items that ${relation}`, `Stronger links are thicker.${scope}`);
  if (hasRules) renderScatterPlot(firstArea, overview, rows, (row) => openRuleDialog(row, context));
  else renderFrequentItemsets(firstArea, overview, rows);
  const selectItem = (name: string) =>
    updateState(
      context.data.features.is_table ? { view: "rules", "rules.lhs": name } : { view: "product", "product.item": name },
    );
  renderNetwork(networkArea, overview, rows, selectItem);
}

export const chartsPart: Part = { ...defineOverviewPart(renderCharts), isBelowTable: true };

export const riskChartsPart = defineOverviewPart((container, overview) => {
  const rankingArea = createElement("div", { class: "ranked" });
  container.replaceChildren(rankingArea);
  renderRankedRules(rankingArea, overview, overview.rows);
  const hint = "The risk with the conditions over the risk without them. 1 is no difference.";
  renderForestPlot(appendFigure(container, "Risk ratios", hint), overview, overview.rows);
});

export const heatMapPart = defineOverviewPart((container, overview, context) => {
  container.replaceChildren();
  if (!overview.categories) return;
  const hint = "The number of rules from the row's category to the column's. Click a cell for its rules.";
  const area = appendFigure(container, `By ${overview.categoryTitle}`, hint);
  area.className = "scrolls";
  renderHeatMap(area, overview, overview.rows, (from, to, isSignificant) => {
    const hasCategory = (items: number[], category: string) =>
      items.some((item) => overview.categories![item] === category);
    const buttons = overview.rows
      .filter(
        (row) => hasCategory(row.lhs, from) && hasCategory(row.table.rhs, to) && (row.isSignificant || !isSignificant),
      )
      .map((row) => createButton(formatRow(row), () => openRuleDialog(row, context), { class: "link" }));
    openDialog(`${from} → ${to}`, createElement("div", {}, ...buttons));
  });
});

export const trendPart: Part = {
  rowCount: MAX_PERIODS,
  render: (container, { answer }) => renderTrend(container, "Share of baskets", answer.page, "support"),
};
