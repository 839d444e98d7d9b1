// The state of the app, all of which is in the URL fragment.
//
// `view` and `file` select the view and the data. `VIEW.NAME` is a control of one view, and `scope.NAME` restricts the
// baskets of all views. Any other key is an option of every query, under the name that Python gives it.

import type { Description, Options, Query } from "./api";

export type Changes = Record<string, string | string[]>;

const DAY_MILLISECONDS = 86_400_000;

let state = new URLSearchParams(location.hash.slice(1));
/** The attribute that names the items unless the state has a `label` or a `level`. */
let defaultLabel: string | undefined;
let notifyChange = () => {};
/** Consecutive edits of the same keys by typing share one history entry. */
let typedKeys: string | undefined;

export const getValue = (key: string): string => state.get(key) ?? "";
export const getValues = (key: string): string[] => state.getAll(key);
export const listKeys = (): string[] => [...new Set(state.keys())];
export const isOptionKey = (key: string) => key !== "view" && key !== "file" && !key.includes(".");

function applyChanges(base: URLSearchParams | undefined, changes: Changes): URLSearchParams {
  const nextState = new URLSearchParams(base);
  for (const [key, values] of Object.entries(changes)) {
    nextState.delete(key);
    for (const value of [values].flat()) if (value !== "") nextState.append(key, value);
  }
  return nextState;
}

export const buildLink = (changes: Changes) => `#${applyChanges(state, changes)}`;

/** Sets the keys of `changes`. An empty value removes its key. */
export function updateState(changes: Changes, isTyping = false): void {
  const keys = isTyping ? String(Object.keys(changes)) : undefined;
  state = applyChanges(state, changes);
  history[isTyping && keys === typedKeys ? "replaceState" : "pushState"](null, "", `#${state}`);
  typedKeys = keys;
  notifyChange();
}

/** Replaces the whole state. */
export function resetState(changes: Changes): void {
  state = new URLSearchParams();
  updateState(changes);
}

export function initState(launchParameters: [string, string][], onChange: () => void): void {
  notifyChange = onChange;
  if (state.size === 0 && launchParameters.length > 0) {
    state = new URLSearchParams(launchParameters);
    history.replaceState(null, "", `#${state}`);
  }
  window.addEventListener("hashchange", () => {
    [state, typedKeys] = [new URLSearchParams(location.hash.slice(1)), undefined];
    notifyChange();
  });
  notifyChange();
}

export function setDefaultLabel(label: string | undefined): void {
  defaultLabel = label;
}

export const formatDay = (day: number) => new Date(Math.floor(day) * DAY_MILLISECONDS).toISOString().slice(0, 10);

/** Returns the first and the last day in scope. Either is NaN if it is not set. */
const getScopeDays = () => ["scope.from", "scope.to"].map((key) => Date.parse(getValue(key)) / DAY_MILLISECONDS);

/** Returns the date that halves the baskets, or the period in scope if there is one. */
export function findSplitDate({ time }: Description): string {
  const [[first, median, last], [from, to]] = [time?.days ?? [0, 0, 0], getScopeDays()];
  return formatDay(from || to ? (Math.max(first, from || first) + Math.min(last, to || last)) / 2 : median);
}

function listScopeConditions(data: Description): string[] {
  const [from, to] = getScopeDays();
  const column = data.time?.days && data.time.column;
  return [
    ...(column && !Number.isNaN(from) ? [`${column}>=${formatDay(from)}`] : []),
    ...(column && !Number.isNaN(to) ? [`${column}<${formatDay(to + 1)}`] : []),
    ...getValues("scope.where"),
  ];
}

/** Builds a query of the open files. With `data`, it is restricted to the baskets in scope. */
export function buildQuery(command: string, changes: Changes = {}, data?: Description): Query {
  const shared: Options = Object.fromEntries(
    listKeys()
      .filter(isOptionKey)
      .map((key) => [key, getValues(key)]),
  );
  if (defaultLabel && !shared.label && !shared.level && !changes.level) shared.label = [defaultLabel];
  const { where = [], ...ownChanges } = changes;
  const conditions = [...getValues("where"), ...(data ? listScopeConditions(data) : []), where].flat();
  if (conditions.length > 0) shared.where = conditions;
  const ownState = applyChanges(undefined, ownChanges);
  const options = Object.fromEntries([...ownState.keys()].map((key) => [key, ownState.getAll(key)]));
  return { files: getValues("file"), command, shared, options };
}
