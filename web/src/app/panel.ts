// A panel shows the result of one query, with its progress, its exports and its code.

import { createButton, createElement, createHint, observeWidth, saveFile } from "../dom";
import { parseResult, type Result } from "../views/result";
import { fetchAnswer, fetchExport, type Answer, type Description, type Progress, type Query } from "./api";
import { capitalize, renderError, renderText } from "./messages";
import { PAGE_SIZE, ResultTable } from "./result-table";
import { buildLink } from "./state";

export interface PartContext {
  query: Query;
  answer: Answer;
  data: Description;
  /** The best rules or itemsets of the result. */
  overview: Result | undefined;
}

/** Renders one view of a result into `container`, which is in the document. */
export interface Part {
  render: (container: HTMLElement, context: PartContext) => void;
  needsOverview?: boolean;
  /** The number of rows that it needs. */
  rowCount?: number;
  isBelowTable?: boolean;
}

export interface PanelSpec {
  title: string;
  query: Query;
  /** What the data lacks for this query. */
  missing?: string;
  parts?: Part[];
  /** The number of rows on a page of its table, or 0 for no table. */
  pageSize?: number;
  /** The columns that the table omits. Exports have them. */
  hiddenColumns?: string[];
  emptyText?: string;
  /** If set, only the statements with these codes are shown. */
  statementCodes?: string[];
  /** Whether the summary only describes the search, and so comes last. */
  isSummaryLast?: boolean;
}

const EXPORT_FORMATS = { xlsx: "Workbook", csv: "CSV", html: "Report" };

export function renderMissing(missing: string): HTMLElement {
  const link = createElement("a", { href: buildLink({ view: "data" }) }, "Data");
  return createElement(
    "p",
    { class: "missing" },
    `This needs ${missing}. Choose columns or add a file under `,
    link,
    ".",
  );
}

/** Shows that a job runs, and lets the user cancel it. CSS delays it, so that a quick job does not flash. */
export function createProgressBar(controller: AbortController): [HTMLElement, (progress: Progress) => void] {
  const [bar, label] = [createElement("progress", { "aria-label": "Progress" }), createElement("span", {}, "Working…")];
  const cancelButton = createButton("Cancel", () => controller.abort("cancelled"));
  const updateProgress = ([phase, completedSteps, totalSteps]: Progress) => {
    label.textContent = `${capitalize(phase || "working")}…`;
    if (totalSteps > 0) bar.value = completedSteps / totalSteps;
    else bar.removeAttribute("value");
  };
  return [createElement("div", { class: "progress" }, bar, label, cancelButton), updateProgress];
}

export function renderCancellation(retry: () => void): HTMLElement {
  return createElement("p", { class: "missing" }, "Cancelled. ", createButton("Run again", retry));
}

function renderCode(title: string, code: string): HTMLElement {
  const copyButton = createButton("Copy", () => navigator.clipboard.writeText(code), { class: "save" });
  copyButton.hidden = !navigator.clipboard;
  return createElement("div", {}, createElement("h4", {}, `${title} `, copyButton), createElement("pre", {}, code));
}

function renderFooter(query: Query, { code, engine_seconds: seconds }: Answer): HTMLElement {
  const createExportButton = ([extension, label]: [string, string]) => {
    const button = createButton(label, async () => {
      button.ariaBusy = "true";
      try {
        saveFile(`${query.command}.${extension}`, await fetchExport(query, extension));
      } catch (error) {
        footer.append(renderError(error));
      }
      button.ariaBusy = null;
    });
    return button;
  };
  const summary = createElement("summary", {}, "Command and Python");
  const footer = createElement(
    "div",
    { class: "exports", "data-engine-seconds": seconds },
    createElement("span", { class: "hint" }, "Download"),
    ...Object.entries(EXPORT_FORMATS).map(createExportButton),
    createElement("details", {}, summary, renderCode("Command", code.command), renderCode("Python", code.python)),
  );
  return footer;
}

export class Panel {
  readonly element = createElement("section", { class: "panel" });
  #body = createElement("div", { class: "body" });
  #status = createElement("div");
  #controller = new AbortController();
  #queryKey = "";
  #renderParts = () => {};

  constructor(title: string) {
    this.element.ariaLabel = title;
    this.element.append(createElement("h3", {}, title), this.#status, this.#body);
    requestAnimationFrame(() => observeWidth(this.element, () => this.#renderParts()));
  }

  abort(): void {
    this.#controller.abort();
  }

  /** Runs the query of `spec` unless it is the one shown, and cancels the previous one. */
  async update(spec: PanelSpec, data: Description): Promise<void> {
    const queryKey = JSON.stringify([spec.query, spec.missing]);
    if (queryKey === this.#queryKey) return;
    this.abort();
    const controller = new AbortController();
    [this.#controller, this.#queryKey, this.#renderParts] = [controller, queryKey, () => {}];
    const [progressBar, updateProgress] = createProgressBar(controller);
    this.#status.replaceChildren(progressBar);
    this.element.ariaBusy = "true";
    const { query, parts = [], pageSize = PAGE_SIZE } = spec;
    try {
      const limit = Math.max(pageSize, ...parts.map(({ rowCount = 0 }) => rowCount));
      const request = { limit, needs_overview: parts.some(({ needsOverview }) => needsOverview) };
      if (spec.missing) this.#body.replaceChildren(renderMissing(spec.missing));
      else this.#renderAnswer(spec, await fetchAnswer(query, request, controller.signal, updateProgress), data);
    } catch (error) {
      if (controller !== this.#controller) return;
      this.#queryKey = "";
      const isCancelled = controller.signal.aborted;
      this.#body.replaceChildren(isCancelled ? renderCancellation(() => this.update(spec, data)) : renderError(error));
    }
    this.#status.replaceChildren();
    this.element.ariaBusy = null;
  }

  #renderAnswer(spec: PanelSpec, answer: Answer, data: Description): void {
    const { query, parts = [], pageSize = PAGE_SIZE, hiddenColumns = [], emptyText } = spec;
    const { page, findings } = answer;
    const statements = findings
      .filter(({ code }) => spec.statementCodes?.includes(code) ?? true)
      .map(({ text }) => createElement("li", {}, ...renderText(text)));
    const statementList = createElement("ul", { class: "statements hint" }, ...statements);
    if (page.row_count === 0) {
      const emptyMessage = createElement("p", { class: "missing" }, emptyText ?? "Nothing meets these settings.");
      return this.#body.replaceChildren(emptyMessage, statementList, renderFooter(query, answer));
    }
    const context = { query, answer, data, overview: page.overview ? parseResult(page.overview.data) : undefined };
    const containers = parts.map(() => createElement("div", { class: "part" }));
    const table =
      pageSize > 0 ? [new ResultTable(context, pageSize, hiddenColumns).element, createHint(page.legend)] : [];
    const [above, below] = [false, true].map((isBelow) =>
      containers.filter((_, index) => Boolean(parts[index].isBelowTable) === isBelow),
    );
    const content = [...above, ...table, ...below].toSpliced(spec.isSummaryLast ? Infinity : 0, 0, statementList);
    statementList.classList.toggle("hint", spec.isSummaryLast ?? false);
    this.#body.replaceChildren(...content, renderFooter(query, answer));
    this.#renderParts = () => parts.forEach(({ render }, index) => render(containers[index], context));
    this.#renderParts();
  }
}
