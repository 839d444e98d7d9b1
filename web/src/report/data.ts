// The result that is embedded in the report.

import { getElement } from "../dom";
import { createMatcher } from "../name-matching";
import { parseResult } from "../views/result";

export const result = parseResult(getElement("#data").textContent);
export const { noun: rowNoun, unit: unitNoun, names: itemNames, rows, tables, groups, products, hasRules } = result;
export const findMatchingItems = createMatcher(itemNames);
