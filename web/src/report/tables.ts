// Renders the filtered rows by splitting the template's markup into fragments and concatenating the visible ones.

import { hasRules, rowNoun } from "./data";
import { formatRow, type Row, type Table } from "../views/result";
import { renderDetail } from "../views/row-detail";
import { createButton, getElement, createElement } from "../dom";
import { updateFilters, getFilterValue } from "./filters";
import { pluralize, formatNumber } from "../numbers";
import { linkProductNames } from "./products";

/** Up to this many rows are rendered at once. Above it, tables and rows are paginated. */
const ROWS_PER_PAGE = 1000;
const TABLES_PER_PAGE = 20;
const INITIAL_ROW_COUNT = 25;
const SORT_MEASURES = ["count", "support", "confidence", "lift", "value", "adjustedLift", "pValue"] as const;

const container = getElement("#tables");
const markup =
  document.querySelector("#tables noscript")?.textContent ?? document.querySelector("#tables")?.innerHTML ?? "";
// Names are escaped, so every "<" starts a tag.
const sections = markup.trim().split(/(?=<section)/);
/** The expanded rows, preserved across renders. */
const expandedRows = new Set<Row>();
export const getRowKey = (row: Row) => `${row.table.index}-${row.index}`;
const fragmentCache: { head: string; rows: string[]; foot: string }[] = [];

function getTableFragments(table: Table) {
  if (!fragmentCache[table.index]) {
    const [head, body, foot] = sections[table.index].split(/<\/?tbody>/);
    fragmentCache[table.index] = { head, rows: body.trim().split(/(?=<tr)/), foot };
  }
  return fragmentCache[table.index];
}

/** Groups `rows` by table, and applies the selected sort within each table. The table order is unchanged. */
export function groupByTable(rows: Row[]): Row[][] {
  const rowGroups = [...Map.groupBy(rows, (row) => row.table).values()];
  const sort = getFilterValue("sort");
  const measure = SORT_MEASURES.find((name) => sort === name || sort === `-${name}`);
  if (!measure) return rowGroups;
  const sign = sort.startsWith("-") ? -1 : 1;
  const getSortKey = (row: Row) => (Number.isNaN(row[measure]) ? Infinity : sign * row[measure]);
  const compareRows = (a: Row, b: Row) => getSortKey(a) - getSortKey(b) || 0;
  return rowGroups.map((group) => group.toSorted(compareRows));
}

/** Makes clicks on `heading` cycle through descending, ascending and unsorted order. P-values start ascending. */
function makeSortable(heading: HTMLElement, sectionId: string, sort: string): void {
  const measure = heading.dataset.sort!;
  const sortCycle = measure === "pValue" ? [measure, `-${measure}`, ""] : [`-${measure}`, measure, ""];
  const cycleIndex = sortCycle.slice(0, 2).indexOf(sort);
  if (cycleIndex >= 0) heading.ariaSort = sort === measure ? "ascending" : "descending";
  const advanceSort = () => {
    updateFilters({ sort: sortCycle[cycleIndex + 1] });
    while (!document.getElementById(sectionId)) getElement("#tables > .more").click();
    const section = getElement(`#${sectionId}`);
    section.scrollIntoView();
    section.querySelector<HTMLElement>(`[data-sort=${measure}] button`)?.focus({ preventScroll: true });
  };
  // Browsers omit buttons from the table headers that repeat on printed pages, so add a print-only label.
  const label = heading.textContent;
  heading.replaceChildren(
    createButton(label, advanceSort, { class: "on-screen" }),
    createElement("span", { class: "on-paper" }, label),
  );
}

function makeExpandable(rowElement: HTMLTableRowElement, row: Row): void {
  const toggleButton = createElement("button", {
    class: "toggle",
    "aria-label": `Details of ${formatRow(row)}`,
    "aria-expanded": "false",
  });
  rowElement.cells[0].prepend(toggleButton);
  rowElement.classList.add("opens");
  rowElement.dataset.row = getRowKey(row);
  const setExpanded = (isExpanded: boolean) => {
    toggleButton.ariaExpanded = String(isExpanded);
    if (isExpanded)
      rowElement.after(
        createElement(
          "tr",
          { class: "detail" },
          createElement("td", { colspan: rowElement.cells.length }, renderDetail(row)),
        ),
      );
    else rowElement.nextElementSibling?.remove();
  };
  if (expandedRows.has(row)) setExpanded(true);
  rowElement.onclick = (event) => {
    // Ignore the click event that ends a text selection.
    if (event.target !== toggleButton && getSelection()?.isCollapsed === false) return;
    if (!expandedRows.delete(row)) expandedRows.add(row);
    setExpanded(expandedRows.has(row));
  };
}

function renderSection(rows: Row[], visibleCount: number, sort: string): HTMLElement {
  const { head, rows: rowMarkup, foot } = getTableFragments(rows[0].table);
  const visibleRows = rows.slice(0, visibleCount);
  const wrapper = createElement("div");
  wrapper.innerHTML = `${head}<tbody>${visibleRows.map((row) => rowMarkup[row.index]).join("")}</tbody>${foot}`;
  const element = wrapper.querySelector("section")!;
  element.style.setProperty("--rows", String(visibleRows.length));
  element.querySelectorAll<HTMLElement>("[data-sort]").forEach((heading) => makeSortable(heading, element.id, sort));
  linkProductNames(element);
  if (hasRules) {
    element
      .querySelectorAll<HTMLTableRowElement>("tbody tr")
      .forEach((rowElement, index) => makeExpandable(rowElement, visibleRows[index]));
  }
  if (visibleCount < rows.length) {
    const showMoreRows = () => {
      const extendedSection = renderSection(rows, visibleCount + ROWS_PER_PAGE, sort);
      element.replaceWith(extendedSection);
      const firstNewRow = extendedSection.querySelectorAll<HTMLElement>(":scope > table > tbody > :not(.detail)")[
        visibleCount
      ];
      firstNewRow.tabIndex = -1;
      (firstNewRow.querySelector("button") ?? firstNewRow).focus();
    };
    const label = `Show more (${formatNumber(visibleCount)} of ${pluralize(rows.length, rowNoun)} shown)`;
    element.append(createButton(label, showMoreRows, { class: "more" }));
  }
  return element;
}

function appendTables(rowGroups: Row[][], tableCount: number, rowCount: number): void {
  const sort = getFilterValue("sort");
  container.append(...rowGroups.slice(0, tableCount).map((rows) => renderSection(rows, rowCount, sort)));
  const remainingGroups = rowGroups.slice(tableCount);
  if (remainingGroups.length === 0) return;
  const showMoreTables = () => {
    moreButton.remove();
    appendTables(remainingGroups, tableCount, rowCount);
    getElement(`#table-${remainingGroups[0][0].table.index} button`).focus();
  };
  const moreButton = createButton(`Show more tables (${formatNumber(remainingGroups.length)} left)`, showMoreTables, {
    class: "more",
  });
  container.append(moreButton);
}

export function renderTables(rows: Row[], shouldRenderAll = rows.length <= ROWS_PER_PAGE): void {
  const rowGroups = groupByTable(rows);
  container.replaceChildren();
  if (rows.length === 0)
    container.append(createElement("p", { class: "notice" }, `No ${rowNoun} passes these filters.`));
  else if (shouldRenderAll) appendTables(rowGroups, Infinity, Infinity);
  else appendTables(rowGroups, TABLES_PER_PAGE, rowGroups.length === 1 ? 8 * INITIAL_ROW_COUNT : INITIAL_ROW_COUNT);
}

/** Scrolls to `row` and expands it. If it is not rendered, first narrows the filters to its table and group. */
export function revealRow(row: Row): void {
  const findRowElement = () => container.querySelector<HTMLElement>(`[data-row="${getRowKey(row)}"]`);
  if (!findRowElement()) updateFilters({ table: row.table.title, group: row.table.group.label });
  while (!findRowElement()) getElement(`#table-${row.table.index} .more`).click();
  const toggleButton = findRowElement()!.querySelector("button")!;
  if (toggleButton.ariaExpanded === "false") toggleButton.click();
  toggleButton.scrollIntoView({ block: "center" });
  toggleButton.focus({ preventScroll: true });
}
