// Renders the engine's statements and errors, in which each option is shown as the control that sets it.

import { createButton, createElement, type Child } from "../dom";
import { ApiError, type Choice } from "./api";
import { updateState } from "./state";

interface OptionControl {
  key: string;
  label: string;
  /** For a checkbox, its value when it is checked. */
  checkedValue?: string;
}

/** The controls on the page, by the name of their option. */
export const optionControls = new Map<string, OptionControl>();

export const capitalize = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);

function renderOption(reference: string): Child {
  const [, name, value] = /^([^=]*)(?:=(.*))?$/s.exec(reference)!;
  const { key, label = capitalize(name.replaceAll("_", " ")), checkedValue } = optionControls.get(name) ?? {};
  const text = value === undefined || value === checkedValue ? label : `${label}: ${value}`;
  const newValue = value ?? checkedValue;
  // An option without a control could not be unset again, and a value in capitals is a placeholder.
  if (!key || newValue === undefined || /\b(COL|FILE|N|S|ITEM|VALUE)\b/.test(newValue))
    return createElement("b", {}, text);
  return createButton(text, () => updateState({ [key]: newValue }), { class: "suggestion" });
}

export function renderText(text: string): Child[] {
  const sentence = /[.?:]$/.test(text) ? text : `${text}.`;
  // A sentence may start with the name of a file.
  return (/^\S*[._]\S/.test(sentence) ? sentence : capitalize(sentence))
    .split(/⟦([a-z_]+(?:=[^⟧]*)?)⟧/)
    .map((part, index) => (index % 2 ? renderOption(part) : part));
}

function renderChoice({ description, options }: Choice): HTMLElement {
  const changes = options.map(([name, values]) => [
    optionControls.get(name)?.key ?? name,
    values.length > 0 ? values : "true",
  ]);
  return createElement(
    "li",
    {},
    createButton(capitalize(description), () => updateState(Object.fromEntries(changes))),
  );
}

export function renderError(error: unknown): HTMLElement {
  const choices = error instanceof ApiError ? error.choices : [];
  return createElement(
    "div",
    { class: "notice", role: "alert" },
    createElement("p", { class: "verbatim" }, ...renderText(error instanceof Error ? error.message : String(error))),
    ...(choices.length > 0 ? [createElement("ul", { class: "choices" }, ...choices.map(renderChoice))] : []),
  );
}

/** Creates an element that is busy until `fill` has filled it in, or that shows its error. */
export function createAsyncElement(fill: (container: HTMLElement) => Promise<void>): HTMLElement {
  const container = createElement("div", { "aria-busy": "true" });
  fill(container)
    .catch((error) => container.replaceChildren(renderError(error)))
    .finally(() => (container.ariaBusy = null));
  return container;
}
