// Form controls, each of which edits one key of the state.

import { createButton, createElement, type Child } from "../dom";
import { fetchAnswer, getCells, type Page } from "./api";
import { optionControls } from "./messages";
import { buildQuery, getValue, getValues, updateState } from "./state";

export type Choices = [value: string, label: string][];

export interface Control {
  /** The option that it sets, if any. */
  name: string;
  label: string;
  /** `item` is one item with suggestions, and `items` several. With `choices`, a `list` has several of those. */
  type: "text" | "date" | "checkbox" | "select" | "list" | "item" | "items";
  choices?: Choices;
  placeholder?: string;
  /** The value of a checkbox that is checked, `true` unless given. */
  checkedValue?: string;
  /** Whether it is hidden under "More settings". */
  isAdvanced?: boolean;
}

/** A control's element, and a function that updates it from the state. */
interface Field {
  element: HTMLElement;
  synchronize: () => void;
}

const TYPING_DELAY_MILLISECONDS = 350;
const MAX_SUGGESTIONS = 30;
const MAX_SEARCHED_ITEMS = 1000;
let listCount = 0;

/** Returns the text by which an option selects each item of `page`. */
export function listItemNames(page: Page): string[] {
  const labels = getCells(page, "item_label");
  return getCells(page, "item")!.map((item, index) => (labels?.[index] ? `${labels[index]} [${item}]` : String(item)));
}

/** Returns the item that `text` names, or else the best seller whose name contains it, or else `text`. */
async function resolveItemName(text: string): Promise<string> {
  const request = { search: text, limit: MAX_SEARCHED_ITEMS };
  const answer = text === "" ? undefined : await fetchAnswer(buildQuery("items"), request).catch(() => undefined);
  if (!answer) return text;
  const names = listItemNames(answer.page);
  const findIndex = (cells: unknown[] = []) =>
    cells.findIndex((cell) => String(cell).toLowerCase() === text.toLowerCase());
  const indices = [names, getCells(answer.page, "item"), getCells(answer.page, "item_label")].map(findIndex);
  return names[indices.find((index) => index >= 0) ?? 0] ?? text;
}

/** Suggests the best sellers whose names contain the text of `input`. */
function createSuggestions(input: HTMLInputElement): HTMLDataListElement {
  const list = createElement("datalist", { id: `suggestions-${listCount++}` });
  input.setAttribute("list", list.id);
  let controller: AbortController | undefined;
  const updateSuggestions = async () => {
    controller?.abort();
    controller = new AbortController();
    const request = { search: input.value, limit: MAX_SUGGESTIONS };
    // The panels report any error of the data.
    const answer = await fetchAnswer(buildQuery("items"), request, controller.signal).catch(() => undefined);
    if (answer) list.replaceChildren(...listItemNames(answer.page).map((name) => new Option(name, name)));
  };
  input.addEventListener("focus", updateSuggestions);
  input.addEventListener("input", updateSuggestions);
  return list;
}

function createInput(key: string, { type, choices, placeholder = "" }: Control): HTMLInputElement | HTMLSelectElement {
  if (choices)
    return createElement("select", { name: key }, ...choices.map(([value, label]) => new Option(label, value)));
  return createElement("input", {
    name: key,
    type: type === "date" || type === "checkbox" ? type : "text",
    placeholder,
  });
}

/** Creates a field whose values are removable chips. */
function createListField(key: string, input: HTMLInputElement | HTMLSelectElement, label: HTMLElement): Field {
  const chips = createElement("span", { class: "chips" });
  input.onchange = async () => {
    const text = input.value.trim();
    input.value = "";
    const value = input.hasAttribute("list") ? await resolveItemName(text) : text;
    if (value !== "") updateState({ [key]: [...new Set([...getValues(key), value])] });
  };
  const createChip = (value: string) => {
    const removeValue = () => {
      updateState({ [key]: getValues(key).filter((otherValue) => otherValue !== value) });
      input.focus();
    };
    return createButton(`${value} ×`, removeValue, { "aria-label": `Remove ${value}` });
  };
  const element = createElement("div", { class: "list-field" }, label, chips);
  return { element, synchronize: () => chips.replaceChildren(...getValues(key).map(createChip)) };
}

function createField(key: string, control: Control): Field {
  const { name, label, type, checkedValue = "true" } = control;
  const input = createInput(key, control);
  optionControls.set(name, { key, label, checkedValue: type === "checkbox" ? checkedValue : undefined });
  if (type === "checkbox" && input instanceof HTMLInputElement) {
    input.onchange = () => updateState({ [key]: input.checked ? checkedValue : "" });
    const element = createElement("label", { class: "switch" }, input, ` ${label}`);
    return { element, synchronize: () => (input.checked = getValue(key) === checkedValue) };
  }
  const suggestions = type.startsWith("item") && input instanceof HTMLInputElement ? [createSuggestions(input)] : [];
  const element = createElement("label", { class: type }, createElement("span", {}, label), input, ...suggestions);
  if (type === "list" || type === "items") return createListField(key, input, element);

  let timeout: number | undefined;
  const commitValue = (isTyping: boolean) => {
    clearTimeout(timeout);
    timeout = undefined;
    if (input.value.trim() !== getValue(key)) updateState({ [key]: input.value.trim() }, isTyping);
  };
  input.onchange = async () => {
    if (type === "item") input.value = await resolveItemName(input.value.trim());
    commitValue(type === "text");
  };
  // Part of an item's name is not a query.
  if (type === "text") {
    input.oninput = () => {
      clearTimeout(timeout);
      timeout = setTimeout(() => commitValue(true), TYPING_DELAY_MILLISECONDS);
    };
  }
  const synchronize = () => {
    const value = getValue(key);
    if (timeout !== undefined || input.value.trim() === value) return;
    input.value = value;
    // The address or the command line may have a value that is not among the choices.
    if (input.value !== value && input instanceof HTMLSelectElement) input.add(new Option(value, value, false, true));
  };
  return { element, synchronize };
}

/** Creates a form of `controls`, whose keys are their names after `keyPrefix`. */
export function createForm(label: string, keyPrefix: string, controls: Control[], ...extraChildren: Child[]): Field {
  const fields = controls.map((control) => ({ control, ...createField(keyPrefix + control.name, control) }));
  const [basicFields, advancedFields] = [false, true].map((isAdvanced) =>
    fields.filter(({ control }) => Boolean(control.isAdvanced) === isAdvanced),
  );
  const groupFields = (group: Field[], ...children: Child[]) =>
    createElement("div", { class: "fields" }, ...group.map(({ element }) => element), ...children);
  const details = createElement(
    "details",
    {},
    createElement("summary", {}, "More settings"),
    groupFields(advancedFields),
  );
  details.open = advancedFields.some(({ control }) => getValue(keyPrefix + control.name) !== "");
  const element = createElement(
    "form",
    { "aria-label": label, autocomplete: "off" },
    groupFields(basicFields, ...extraChildren),
  );
  if (advancedFields.length > 0) element.append(details);
  element.hidden = controls.length === 0;
  element.onsubmit = (event) => event.preventDefault();
  const synchronize = () => fields.forEach((field) => field.synchronize());
  synchronize();
  return { element, synchronize };
}
