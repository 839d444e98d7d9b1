// Entry point of the app: shows the view that the state selects.

import { createElement, getElement } from "../dom";
import { fetchDescription, type Description } from "./api";
import { findLabelAttribute } from "./columns";
import { createForm } from "./controls";
import { listCleaningControls, listRoleControls, renderDataView } from "./data-view";
import { getFileName, launch, uploadFiles } from "./files";
import { optionControls, renderError } from "./messages";
import { createProgressBar, renderCancellation } from "./panel";
import { QuestionView } from "./question-view";
import { QUESTIONS } from "./questions";
import { buildLink, buildQuery, getValue, getValues, initState, resetState, setDefaultLabel } from "./state";
import { renderWelcome } from "./welcome";

const NAVIGATION: [heading: string, viewIds: string[]][] = [
  ["", ["findings", "data"]],
  ["Together", ["rules", "itemsets", "bundles", "categories"]],
  ["Products", ["items", "product"]],
  ["Customers", ["next", "customers", "basket"]],
  ["Compare and check", ["compare", "recheck", "study"]],
];

const container = getElement("#view");
/** The description of the open files, and the query that gave it. */
let loaded: { queryKey: string; data: Description } | undefined;
let questionView: QuestionView | undefined;
let controller = new AbortController();
let shownViewId: string | undefined;

function renderNavigation(viewId: string, data: Description | undefined): void {
  const fileNames = getValues("file").map(getFileName).join(", ");
  const getTitle = (id: string) => QUESTIONS[id]?.title ?? "Data";
  document.title = fileNames ? `${getTitle(viewId)}: ${fileNames}` : "basketry";
  getElement("#source").textContent = fileNames;
  getElement("nav").hidden = getElement("#close").hidden = fileNames === "";
  const createLink = (id: string) => {
    const link = createElement("a", { href: buildLink({ view: id }), "data-view": id }, getTitle(id));
    link.ariaCurrent = id === viewId ? "page" : null;
    link.classList.toggle("unavailable", Boolean(data && QUESTIONS[id]?.findMissing?.(data)));
    return link;
  };
  const groups = NAVIGATION.flatMap(([heading, ids]) => [createElement("span", {}, heading), ...ids.map(createLink)]);
  preserveFocus(() => getElement("nav").replaceChildren(...groups));
}

/** Runs `render`, and focuses the element that replaces the focused one. */
function preserveFocus(render: () => void): void {
  const focusedElement = document.activeElement;
  const attribute = ["name", "data-view"].find((name) => focusedElement?.hasAttribute(name));
  render();
  if (!attribute || focusedElement!.isConnected) return;
  const selector = `[${attribute}="${CSS.escape(focusedElement!.getAttribute(attribute)!)}"]`;
  document.querySelector<HTMLElement>(selector)?.focus({ preventScroll: true });
}

function replaceView(...children: HTMLElement[]): void {
  questionView?.abort();
  questionView = undefined;
  preserveFocus(() => container.replaceChildren(...children));
}

async function loadDescription(): Promise<Description> {
  setDefaultLabel(undefined);
  const query = buildQuery("inspect");
  // The choices of a level are the attributes of the products.
  delete query.shared.level;
  const queryKey = JSON.stringify(query);
  if (loaded?.queryKey === queryKey) return loaded.data;
  const [progressBar, updateProgress] = createProgressBar(controller);
  container.prepend(progressBar);
  container.ariaBusy = "true";
  try {
    loaded = { queryKey, data: await fetchDescription(query, controller.signal, updateProgress) };
    return loaded.data;
  } finally {
    progressBar.remove();
    container.ariaBusy = container.querySelector(":scope > .progress") && "true";
  }
}

function showView(viewId: string, data: Description): void {
  if (viewId === "data") {
    optionControls.clear();
    return replaceView(createElement("h2", {}, "Data"), ...renderDataView(data, controller.signal));
  }
  if (questionView?.id !== viewId || questionView.data !== data) {
    optionControls.clear();
    // Messages name these controls too, though they are in another view.
    createForm("Data", "", [...listRoleControls(data), ...listCleaningControls(data)]);
    const nextView = new QuestionView(viewId, data);
    replaceView(nextView.element);
    questionView = nextView;
  }
  questionView.update();
}

async function renderApp(): Promise<void> {
  controller.abort();
  const { signal } = (controller = new AbortController());
  const viewId =
    getValue("view") === "data" || Object.hasOwn(QUESTIONS, getValue("view")) ? getValue("view") : "findings";
  if (viewId !== shownViewId) scrollTo(0, 0);
  shownViewId = viewId;
  getElement("#banner").replaceChildren();
  document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
  renderNavigation(viewId, loaded?.data);
  if (getValues("file").length === 0) return replaceView(...renderWelcome());
  try {
    const data = await loadDescription();
    setDefaultLabel(findLabelAttribute(data));
    renderNavigation(viewId, data);
    showView(viewId, data);
  } catch (error) {
    if (signal !== controller.signal) return;
    const heading = createElement("h2", {}, "How should this be read?");
    if (signal.aborted) replaceView(renderCancellation(renderApp));
    else {
      const sections = renderDataView(undefined, signal);
      replaceView(heading, renderError(error), ...sections);
    }
  }
}

document.documentElement.classList.add("has-script");
getElement("#close").onclick = () => resetState({ view: "findings" });
window.ondragover = (event) => event.preventDefault();
window.ondrop = (event) => {
  if (!event.dataTransfer?.files.length) return;
  event.preventDefault();
  void uploadFiles([...event.dataTransfer.files], (ids) => resetState({ file: ids }));
};
initState(launch.parameters, renderApp);
