// The page state, which is stored in the URL fragment, and the filter form that edits it.

import { groups, findMatchingItems, itemNames, result, rows, tables } from "./data";
import { formatNumber } from "../numbers";
import type { Row } from "../views/result";
import { createButton, getElement } from "../dom";

const THRESHOLD_FIELDS = ["count", "support", "confidence", "lift"] as const;
/** The label prefix of each filter's chip. Fields that are not listed here store other state. */
const FILTER_LABELS = {
  item: "",
  table: "→ ",
  group: "",
  family: "Finding ",
  from: "From ",
  to: "To ",
  held: "Held: ",
  count: "Count ≥ ",
  support: "Support ≥ ",
  confidence: "Rate ≥ ",
  lift: "Lift ≥ ",
  interaction: "Interactions: ",
  significant: "Passing: ",
};
type Field = keyof typeof FILTER_LABELS | "sort" | "open" | "product" | "basket";
type FilterChanges = Partial<Record<Field, string>>;

const fields = [...document.querySelectorAll<HTMLInputElement>("#filters [name]")];
let notifyChange = () => {};
/** The last edited field. Consecutive input events in one field share one history entry. */
let activeInput: EventTarget | null = null;

let state = new URLSearchParams();

function setState(params: URLSearchParams): void {
  state = new URLSearchParams([...params].filter(([, value]) => value !== ""));
  for (const field of fields) {
    if (field.type === "checkbox") field.checked = Boolean(params.get(field.name));
    else field.value = params.get(field.name) ?? "";
    // A `<select>` without a matching option renders blank, so select the first option.
    if (field instanceof HTMLSelectElement && field.selectedIndex < 0) field.selectedIndex = 0;
  }
}

function buildUrl(): string {
  return `${location.href.split("#")[0]}#${state}`;
}

export function getFilterValue(field: Field): string {
  return state.get(field) ?? "";
}

/** Replaces all filters with `params`, and pushes a history entry. */
export function replaceFilters(params: URLSearchParams): void {
  if (!params.has("basket")) params.set("basket", getFilterValue("basket"));
  activeInput = null;
  setState(params);
  history.pushState(null, "", buildUrl());
  notifyChange();
}

export function updateFilters(changes: FilterChanges): void {
  replaceFilters(new URLSearchParams({ ...Object.fromEntries(state), ...changes }));
}

/** Parses `text` as a number, in which a percent sign divides by 100. */
const parseNumberInput = (text: string) => Number(text.replace(",", ".").replace(/%\s*$/, "e-2").replaceAll(" ", ""));

function formatFilterValue(field: string, text: string): string {
  if (!THRESHOLD_FIELDS.some((name) => name === field)) return text;
  const number = parseNumberInput(text);
  if (Number.isNaN(number)) return `${text} (not a number)`;
  if (field !== "support" && field !== "confidence") return text;
  return `${formatNumber(100 * number)}%${number > 1 && !text.includes("%") ? ` (did you mean ${text}%?)` : ""}`;
}

export function renderChips(): void {
  const createChip = ([field, text]: [string, string]) => {
    const label = FILTER_LABELS[field as keyof typeof FILTER_LABELS] + formatFilterValue(field, text);
    const removeFilter = () => {
      updateFilters({ [field]: "" });
      getElement("#clear").focus({ preventScroll: true });
    };
    return createButton(`${label} ×`, removeFilter, { "aria-label": `Remove the filter ${label}` });
  };
  getElement("#chips").replaceChildren(
    ...[...state].filter(([field]) => Object.hasOwn(FILTER_LABELS, field)).map(createChip),
  );
}

/** Returns the rows that match all filters but `ignoredFields`, in document order. */
export function getFilteredRows(ignoredFields: string[] = []): Row[] {
  const predicates: ((row: Row) => boolean)[] = [];
  for (const [field, text] of state) {
    if (ignoredFields.includes(field)) continue;
    const thresholdField = THRESHOLD_FIELDS.find((measure) => measure === field);
    const number = parseNumberInput(text);
    const isInCategory = (item: number) => result.categories?.[item] === text;
    if (thresholdField) predicates.push((row) => Number.isNaN(number) || row[thresholdField] >= number);
    else if (field === "from") predicates.push((row) => row.lhs.some(isInCategory));
    else if (field === "to") predicates.push((row) => row.table.rhs.some(isInCategory));
    else if (field === "held") predicates.push((row) => row.isReplicated === (text === "yes"));
    else if (field === "interaction") predicates.push((row) => row.isInteraction);
    else if (field === "significant") predicates.push((row) => row.isSignificant);
    else if (field === "family") predicates.push((row) => row.clusterNumber === number);
    else if (field === "table") predicates.push((row) => row.table.title === text);
    else if (field === "group") predicates.push((row) => row.table.group.label === text);
    else if (field === "item") {
      const items = new Set(findMatchingItems(text));
      const isMatch = (item: number) => items.has(item);
      predicates.push((row) => row.lhs.some(isMatch) || row.table.rhs.some(isMatch));
    }
  }
  return predicates.reduce((matchingRows, predicate) => matchingRows.filter(predicate), rows);
}

function appendOptions(selector: string, values: Iterable<string>): void {
  const listElement = document.querySelector(selector);
  for (const value of values) listElement?.append(new Option(value, value));
}

export function initFilters(onChange: () => void): void {
  notifyChange = onChange;
  appendOptions("#item-names", itemNames);
  appendOptions("[name=table]", new Set(tables.map((table) => table.title)));
  appendOptions("[name=group]", new Set(groups.map((group) => group.label)));

  const syncFromUrl = () => {
    activeInput = null;
    setState(new URLSearchParams(location.hash.slice(1)));
    notifyChange();
  };
  window.addEventListener("hashchange", syncFromUrl);
  syncFromUrl();
  // A result without rows has no form.
  const form = document.querySelector<HTMLFormElement>("#filters");
  if (!form) return;
  form.onsubmit = (event) => event.preventDefault();
  form.oninput = ({ target }) => {
    const { name, type, checked, value } = target as HTMLInputElement;
    if (type === "checkbox" ? checked : value !== "") state.set(name, value);
    else state.delete(name);
    // An item search covers all rules, so clear the finding filter.
    if (name === "item") state.delete("family");
    history[target === activeInput ? "replaceState" : "pushState"](null, "", buildUrl());
    activeInput = target;
    notifyChange();
  };
  getElement("#clear").onclick = () => replaceFilters(new URLSearchParams());
}
