// Shows one question: its controls, the scope of all questions, and its panels.

import { createButton, createElement } from "../dom";
import type { Description } from "./api";
import { listConditions, listProductAttributes } from "./columns";
import { createForm, type Control } from "./controls";
import { createFilePicker, getFileName } from "./files";
import { Panel, renderMissing } from "./panel";
import { QUESTIONS } from "./questions";
import { buildLink, getValue, getValues, listKeys, updateState } from "./state";

function createScopeForms(data: Description) {
  const [conditions, attributes] = [listConditions(data), listProductAttributes(data)];
  const scopeControls: (Control | false)[] = [
    Boolean(data.time?.days) && { name: "from", label: "From", type: "date" },
    Boolean(data.time?.days) && { name: "to", label: "To", type: "date" },
    conditions.length > 0 && {
      name: "where",
      label: "Only",
      type: "list",
      choices: [["", "Everything"], ...conditions],
    },
  ];
  const levelControl: Control = {
    name: "level",
    label: "Level",
    type: "select",
    choices: [["", "Products"], ...attributes],
  };
  return [
    createForm(
      "Scope",
      "scope.",
      scopeControls.filter((control) => control !== false),
    ),
    createForm("Level", "", attributes.length > 0 ? [levelControl] : []),
  ];
}

function renderOtherQuestions(data: Description): HTMLElement[] {
  const questions = Object.entries(QUESTIONS).filter(
    ([id, { findMissing }]) => id !== "findings" && !findMissing?.(data),
  );
  const cards = questions.map(([view, { title, question }]) =>
    createElement(
      "a",
      { href: buildLink({ view }) },
      createElement("b", {}, title),
      createElement("small", {}, question),
    ),
  );
  return [createElement("h2", {}, "Ask next"), createElement("div", { class: "cards" }, ...cards)];
}

function renderSavedRulesPicker(): HTMLElement {
  const id = getValue("recheck.rules");
  const chip = createButton(`${getFileName(id)} ×`, () => updateState({ "recheck.rules": "" }));
  const picker = createFilePicker("Check a file of saved rules instead", false, (ids) =>
    updateState({ "recheck.rules": ids }),
  );
  return createElement("div", { class: "actions" }, id ? createElement("span", { class: "chips" }, chip) : picker);
}

export class QuestionView {
  readonly element = createElement("div");
  readonly id: string;
  readonly data: Description;
  #forms: ReturnType<typeof createForm>[] = [];
  #panels = new Map<string, Panel>();
  #panelArea = createElement("div");
  #extraArea = createElement("div");

  constructor(id: string, data: Description) {
    [this.id, this.data] = [id, data];
    const { title, question, findMissing, listControls } = QUESTIONS[id];
    const scopeForms = createScopeForms(data);
    const heading = createElement(
      "div",
      {},
      createElement("h2", { tabindex: -1 }, title),
      createElement("p", {}, question),
    );
    const scope = createElement("div", { class: "scope" }, ...scopeForms.map(({ element }) => element));
    this.element.append(createElement("div", { class: "view-heading" }, heading, scope));
    const form = createForm("Settings", `${id}.`, findMissing?.(data) ? [] : listControls(data));
    form.element.classList.add("panel");
    this.#forms = [...scopeForms, form];
    const areas = id === "findings" ? [this.#panelArea, this.#extraArea] : [this.#extraArea, this.#panelArea];
    if (id === "findings" && data.features.is_table) {
      const link = createElement("a", { href: buildLink({ view: "study" }) }, "Study");
      this.element.append(
        createElement("p", { class: "missing" }, "To explain one outcome, such as an injury, open ", link, "."),
      );
    }
    this.element.append(form.element, ...areas);
  }

  abort(): void {
    this.#panels.forEach((panel) => panel.abort());
  }

  /** Updates the controls and the panels from the state. */
  update(): void {
    const { id, data } = this;
    const { findMissing, buildPanels, prompt = "" } = QUESTIONS[id];
    this.#forms.forEach((form) => form.synchronize());
    const missing = findMissing?.(data);
    if (missing) return this.#panelArea.replaceChildren(renderMissing(missing));

    const keys = listKeys().filter((key) => key.startsWith(`${id}.`));
    const specs = buildPanels(Object.fromEntries(keys.map((key) => [key.slice(id.length + 1), getValues(key)])), data);
    if (String(specs.map(({ title }) => title)) !== String([...this.#panels.keys()]) || specs.length === 0) {
      this.abort();
      this.#panels = new Map(specs.map(({ title }) => [title, new Panel(title)]));
      const elements = [...this.#panels.values()].map(({ element }) => element);
      this.#panelArea.replaceChildren(
        ...(specs.length > 0 ? elements : [createElement("p", { class: "missing" }, prompt)]),
      );
    }
    for (const spec of specs) void this.#panels.get(spec.title)!.update(spec, data);
    if (id === "findings") this.#extraArea.replaceChildren(...renderOtherQuestions(data));
    if (id === "recheck") this.#extraArea.replaceChildren(renderSavedRulesPicker());
  }
}
