// The "Try a basket" panel: recommendations for a basket, in the same order as `basketry recommend`.

import { groups, itemNames, result, rowNoun, rows, unitNoun } from "./data";
import { formatAntecedent, type Row } from "../views/result";
import { createButton, getElement, createHint, createElement } from "../dom";
import { updateFilters, getFilterValue } from "./filters";
import { selectTopK } from "../collections";
import { normalizeName } from "../name-matching";
import { pluralize, formatDecimal, formatPercent } from "../numbers";
import { linkProductNames, productNames, findMatchingProducts } from "./products";

const MAX_RECOMMENDATIONS = 5;
const MAX_CANDIDATES = 8;
/** Separates the basket's item names in the URL fragment. */
const ITEM_SEPARATOR = "\u001f";

const { groupedBy, isTested, isWeighted, recommendations: ranking } = result;

const getBasketItems = () => new Set(getFilterValue("basket").split(ITEM_SEPARATOR).filter(Boolean));

/**
 * Returns the rules of the selected group, or of the largest. If groups were mixed, high-confidence rules from very
 * small groups would rank first.
 */
function getActiveRules(): Row[] {
  const selectedGroup = groups.find(({ label }) => label === getFilterValue("group"));
  const [group] = selectedGroup ? [selectedGroup] : selectTopK(groups, 1, ({ total }) => total ?? 0);
  return rows.filter((row) => row.table.group === group && row.support > 0);
}

function computeRecommendations(): [item: number, reason: Row][] {
  const basket = getBasketItems();
  const applicableRules = new Set(
    getActiveRules().filter(({ lhs }) => lhs.every((item) => basket.has(itemNames[item]))),
  );
  const ruleByItem = new Map<number, Row>();
  for (let index = 0; index < ranking.length; index += 2) {
    const [row, item] = [rows[ranking[index]], ranking[index + 1]];
    if (!applicableRules.has(row) || basket.has(itemNames[item])) continue;
    // Prefer a significant rule as the explanation. Replacing a Map value preserves the item's rank.
    if (!ruleByItem.has(item) || (row.isSignificant && !ruleByItem.get(item)!.isSignificant)) ruleByItem.set(item, row);
  }
  return [...ruleByItem].slice(0, MAX_RECOMMENDATIONS);
}

function renderRecommendation([item, row]: [number, Row]): HTMLElement {
  const groupSuffix = groupedBy === null ? "" : ` in ${row.table.group.label}`;
  const caveat = isTested && !row.isSignificant ? "; could be chance" : "";
  const units = Number.isNaN(row.lhsCount) ? `${unitNoun}s` : pluralize(row.lhsCount, unitNoun);
  const rate = formatPercent(row.confidence) + (isWeighted ? " (weighted)" : "");
  const explanation = `${rate} of ${units}${groupSuffix} with ${formatAntecedent(row)}`;
  return createElement(
    "li",
    {},
    createElement("b", { class: "name" }, itemNames[item]),
    " ",
    createElement("small", {}, `${explanation} (lift ${formatDecimal(row.lift)}${caveat})`),
  );
}

function toggleBasketItem(name: string): void {
  const basket = getBasketItems();
  if (!basket.delete(name)) basket.add(name);
  updateFilters({ basket: [...basket].join(ITEM_SEPARATOR) });
  getElement("#basket input").focus();
}

export function renderBasket(): void {
  const basket = getBasketItems();
  const createChip = (name: string) =>
    createButton(`${name} ×`, () => toggleBasketItem(name), { "aria-label": `Remove ${name}` });
  getElement("#basket-items").replaceChildren(...[...basket].map(createChip));
  if (basket.size === 0) {
    const [exampleRule] = selectTopK(getActiveRules(), 1, (row) => row.leverage || row.support);
    const exampleText = exampleRule ? `, such as ${itemNames[exampleRule.lhs[0]]},` : "";
    return getElement("#advice").replaceChildren(
      createHint(`Add items${exampleText} to see what the ${rowNoun}s recommend.`),
    );
  }
  const recommendations = computeRecommendations();
  const emptyHint = createHint(
    `No ${rowNoun} ${groupedBy === null ? "on this page" : "of this group"} adds to these items.`,
  );
  getElement("#advice").replaceChildren(
    recommendations.length > 0 ? createElement("ol", {}, ...recommendations.map(renderRecommendation)) : emptyHint,
  );
  linkProductNames(getElement("#advice"));
}

export function initBasket(): void {
  const input = getElement<HTMLInputElement>("#basket input");
  getElement("#basket form").onsubmit = (event) => {
    event.preventDefault();
    if (input.value === "") return;
    const matches = findMatchingProducts(input.value).map((index) => productNames[index]);
    const addItem = (name: string) => {
      input.value = "";
      if (!getBasketItems().has(name)) toggleBasketItem(name);
    };
    if (matches.length === 1 && normalizeName(matches[0]) === normalizeName(input.value)) return addItem(matches[0]);
    const message =
      matches.length === 0 ? `No ${rowNoun} on this page has an item named like` : "Choose one of the items named like";
    const candidateButtons = matches.slice(0, MAX_CANDIDATES).map((name) => createButton(name, () => addItem(name)));
    getElement("#advice").replaceChildren(
      createHint(`${message} “${input.value}”.`),
      createElement("p", { class: "chips" }, ...candidateButtons),
    );
  };
}
