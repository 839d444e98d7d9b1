// The rows of a result. The server searches, sorts and pages them.

import { createButton, createElement } from "../dom";
import { formatNumber, pluralize } from "../numbers";
import { formatRow, parseResult, type Row } from "../views/result";
import { fetchAnswer, type Page, type PageRequest } from "./api";
import { linkProducts, parseFragment } from "./fragments";
import { renderError } from "./messages";
import type { PartContext } from "./panel";
import { renderRuleDetail } from "./rule-detail";

export const PAGE_SIZE = 25;

export class ResultTable {
  readonly element = createElement("div", { class: "result-table" });
  #context: PartContext;
  #hiddenColumns: string[];
  #request: PageRequest;
  #rows = createElement("div", { class: "scrolls" });
  #status = createElement("span", { role: "status" });
  #previousButton = createButton("Previous", () => this.#movePage(-1));
  #nextButton = createButton("Next", () => this.#movePage(1));
  #controller = new AbortController();

  constructor(context: PartContext, pageSize: number, hiddenColumns: string[]) {
    [this.#context, this.#hiddenColumns, this.#request] = [context, hiddenColumns, { offset: 0, limit: pageSize }];
    const searchInput = createElement("input", {
      type: "search",
      placeholder: "Search the rows",
      "aria-label": "Search the rows",
    });
    searchInput.oninput = () => this.#loadPage({ search: searchInput.value, offset: 0 });
    const toolbar = createElement(
      "div",
      { class: "actions" },
      searchInput,
      this.#status,
      this.#previousButton,
      this.#nextButton,
    );
    toolbar.hidden = context.answer.page.row_count <= pageSize;
    this.element.append(toolbar, this.#rows);
    this.#renderPage(context.answer.page);
  }

  #movePage(pageCount: number): Promise<void> {
    return this.#loadPage({ offset: Math.max(0, this.#request.offset! + pageCount * this.#request.limit) });
  }

  async #loadPage(changes: Partial<PageRequest>): Promise<void> {
    this.#controller.abort();
    const { signal } = (this.#controller = new AbortController());
    Object.assign(this.#request, changes);
    this.element.ariaBusy = "true";
    try {
      this.#renderPage((await fetchAnswer(this.#context.query, this.#request, signal)).page);
    } catch (error) {
      if (signal.aborted) return;
      this.#rows.replaceChildren(renderError(error));
    }
    this.element.ariaBusy = null;
  }

  #renderPage(page: Page): void {
    const table = parseFragment(page.grid) as HTMLTableElement;
    const headings = [...table.tHead!.rows[0].cells];
    const rowElements = [...table.tBodies[0].rows];
    for (const [index, heading] of [...headings.entries()].toReversed()) {
      const name = heading.dataset.column!;
      const cells = rowElements.map((rowElement) => rowElement.cells[index]);
      if (this.#hiddenColumns.includes(name)) [heading, ...cells].forEach((cell) => cell.remove());
      else this.#makeSortable(heading, page.columns.find(([column]) => column === name || column === `${name}1`)?.[0]);
      if (["lhs", "rhs", "item", "item_label"].includes(name))
        linkProducts(
          cells.flatMap((cell) => [...cell.querySelectorAll(".name")]),
          this.#context,
        );
    }
    const rules = page.rules && parseResult(page.rules.data);
    for (const row of rules?.hasRules ? rules.rows : []) this.#makeExpandable(rowElements[row.resultIndex], row);
    this.#rows.replaceChildren(table);
    const [start, end] = [this.#request.offset!, this.#request.offset! + rowElements.length];
    const rangeText = end > start ? `${formatNumber(start + 1)} to ${formatNumber(end)} of ` : "";
    this.#status.textContent = rangeText + pluralize(page.match_count, "row");
    this.#previousButton.disabled = start === 0;
    this.#nextButton.disabled = end >= page.match_count;
  }

  /** Makes clicks on `heading` cycle through both orders of `column` and the order of the result. */
  #makeSortable(heading: HTMLElement, column: string | undefined): void {
    if (column === undefined) return;
    const isDescendingFirst = !heading.classList.contains("item") && column !== "p_value";
    const isSorted = this.#request.sort === column;
    if (isSorted) heading.ariaSort = this.#request.is_descending ? "descending" : "ascending";
    const advanceSort = async () => {
      const sort = isSorted && this.#request.is_descending !== isDescendingFirst ? undefined : column;
      await this.#loadPage({ sort, is_descending: isSorted !== isDescendingFirst, offset: 0 });
      this.#rows.querySelector<HTMLElement>(`[data-column="${CSS.escape(heading.dataset.column!)}"] button`)?.focus();
    };
    heading.replaceChildren(createButton(heading.textContent, advanceSort));
  }

  #makeExpandable(rowElement: HTMLTableRowElement, row: Row): void {
    const attributes = { class: "toggle", "aria-label": `Details of ${formatRow(row)}`, "aria-expanded": "false" };
    const toggleButton = createElement("button", attributes);
    rowElement.cells[0].prepend(toggleButton);
    rowElement.classList.add("opens");
    rowElement.onclick = ({ target }) => {
      if (target instanceof HTMLAnchorElement) return;
      const isExpanded = toggleButton.ariaExpanded !== "true";
      toggleButton.ariaExpanded = String(isExpanded);
      if (!isExpanded) return rowElement.nextElementSibling!.remove();
      const detail = renderRuleDetail(row, this.#context);
      const cell = createElement("td", { colspan: rowElement.cells.length }, detail);
      rowElement.after(createElement("tr", { class: "detail" }, cell));
    };
  }
}
