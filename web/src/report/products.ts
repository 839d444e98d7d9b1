// The product lookup panel: the count and companions of the product in #product=NAME.

import { findMatchingItems, itemNames, products } from "./data";
import { createButton, getElement, createHint, createElement } from "../dom";
import { updateFilters, getFilterValue, replaceFilters } from "./filters";
import { createMatcher } from "../name-matching";
import { pluralize, formatDecimal, formatPercent, formatNumber } from "../numbers";

const MAX_CANDIDATES = 12;
/** A companion requires 3 customers, so below this basket count even a strong association is rarely detected. */
const MIN_BASKETS_FOR_COMPANIONS = 30;

const productEntries = products?.list ?? [];
export const productNames = products
  ? [...new Set([...productEntries.map(([name]) => name), ...itemNames])]
  : itemNames;
export const findMatchingProducts = createMatcher(
  productNames,
  productEntries.map(([, , , , id]) => id),
);
const lookupNames = new Set(productEntries.map(([name]) => name));

function showProduct(name: string): void {
  updateFilters({ product: name });
  getElement("#lookup").scrollIntoView();
  getElement("#product").focus({ preventScroll: true });
}

function createProductLink(name: string, attributes = {}): HTMLElement {
  const element = createElement("a", { href: `#${new URLSearchParams({ product: name })}`, ...attributes }, name);
  element.onclick = (event) => {
    event.preventDefault();
    event.stopPropagation();
    showProduct(name);
  };
  return element;
}

/**
 * Converts the product names in `container` to links. They are excluded from the tab order, because the lookup field
 * gives keyboard access.
 */
export function linkProductNames(container: Element): void {
  for (const nameElement of container.querySelectorAll(".name")) {
    if (lookupNames.has(nameElement.textContent))
      nameElement.replaceChildren(createProductLink(nameElement.textContent, { tabindex: -1 }));
  }
}

function renderProductDetails([name, count, companions, support]: (typeof productEntries)[number]): HTMLElement[] {
  const renderCompanion = ([companionName, jointCount, confidence, lift, basis]: (typeof companions)[number]) => {
    const basisText = basis === "" ? "its baskets" : `the baskets with ${basis}`;
    const liftText = lift === null ? "" : `, ${formatDecimal(lift)} times as often as in similar baskets`;
    return createElement(
      "li",
      {},
      createProductLink(companionName),
      " ",
      createElement(
        "small",
        {},
        `in ${formatPercent(confidence)} of ${basisText} (${formatNumber(jointCount)})${liftText}`,
      ),
    );
  };
  const emptyMessage =
    count < MIN_BASKETS_FOR_COMPANIONS
      ? "It has no companion: so few baskets cannot show what goes with it."
      : "It has no companion: nothing is bought with it clearly more often than with other products, by enough customers.";
  const rulesButton = createButton("Show its rules", () =>
    replaceFilters(new URLSearchParams({ item: name, product: name })),
  );
  rulesButton.addEventListener("click", () => getElement("#tables").scrollIntoView());
  return [
    createElement("h4", {}, name),
    createElement("p", {}, `In ${pluralize(count, "basket")}, ${formatPercent(support)} of all.`),
    companions.length > 0 ? createElement("ol", {}, ...companions.map(renderCompanion)) : createHint(emptyMessage),
    ...(findMatchingItems(name).some((item) => itemNames[item] === name) ? [rulesButton] : []),
  ];
}

export function renderProduct(): void {
  const text = getFilterValue("product");
  getElement<HTMLInputElement>("#lookup input").value = text;
  const matches = text === "" ? [] : findMatchingProducts(text).filter((index) => index < productEntries.length);
  const isTruncated = productEntries.length < products!.productCount;
  const scopeText = isTruncated
    ? `the ${formatNumber(productEntries.length)} best sellers of ${formatNumber(products!.productCount)} products`
    : `all ${pluralize(productEntries.length, "product")}`;
  const candidateItems = matches
    .slice(0, MAX_CANDIDATES)
    .map((index) => createElement("li", {}, createProductLink(productEntries[index][0])));
  const elements =
    matches.length === 1
      ? renderProductDetails(productEntries[matches[0]])
      : matches.length > 1
        ? [
            createHint(`${formatNumber(matches.length)} products are named like that. The best sellers:`),
            createElement("ul", {}, ...candidateItems),
          ]
        : [createHint(text === "" ? `This page knows ${scopeText}.` : `None of ${scopeText} is named like “${text}”.`)];
  getElement("#product").replaceChildren(...elements);
}

export function initProducts(): void {
  getElement("#product-names").append(...productEntries.map(([name]) => new Option(name, name)));
  document.querySelectorAll("#findings").forEach(linkProductNames);
  getElement("#lookup form").onsubmit = (event) => {
    event.preventDefault();
    updateFilters({ product: getElement<HTMLInputElement>("#lookup input").value });
  };
  if (getFilterValue("product") !== "") getElement("#lookup").scrollIntoView();
}
