// DOM helpers. String children become text nodes, so item names are never parsed as HTML.

type Attributes = Record<string, string | number>;
export type Child = Node | string;

function populateElement<E extends HTMLElement | SVGElement>(element: E, attributes: Attributes, children: Child[]): E {
  for (const [name, value] of Object.entries(attributes)) {
    // The app's content security policy forbids the style attribute, but not the style property.
    if (name === "style") element.style.cssText = String(value);
    else element.setAttribute(name, String(value));
  }
  element.append(...children);
  return element;
}

export function createElement<K extends keyof HTMLElementTagNameMap>(
  tag: K,
  attributes: Attributes = {},
  ...children: Child[]
): HTMLElementTagNameMap[K] {
  return populateElement(document.createElement(tag), attributes, children);
}

export function createSvgElement<K extends keyof SVGElementTagNameMap>(
  tag: K,
  attributes: Attributes = {},
  ...children: Child[]
): SVGElementTagNameMap[K] {
  return populateElement(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function createButton(label: string, onClick: () => void, attributes: Attributes = {}): HTMLButtonElement {
  const element = createElement("button", { type: "button", ...attributes }, label);
  element.onclick = onClick;
  return element;
}

export function createHint(text: string): HTMLElement {
  return createElement("p", { class: "hint" }, text);
}

/** Returns the first element that matches `selector`, which must exist. */
export function getElement<E extends Element = HTMLElement>(selector: string): E {
  return document.querySelector<E>(selector)!;
}

/** Creates a table with column `headings`. The first entry of each row is its row header. */
export function createTable(headings: Child[], rows: [string, ...HTMLTableCellElement[]][]): HTMLElement {
  const headerRow = createElement("tr", {}, ...headings.map((heading) => createElement("th", {}, heading)));
  const bodyRows = rows.map(([heading, ...cells]) =>
    createElement("tr", {}, createElement("th", { scope: "row" }, heading), ...cells),
  );
  return createElement(
    "table",
    { class: "plain" },
    createElement("thead", {}, headerRow),
    createElement("tbody", {}, ...bodyRows),
  );
}

/** Makes an SVG element act as a button, for the pointer and the keyboard. */
export function bindActivation(element: SVGElement, onActivate: () => void): void {
  element.setAttribute("role", "button");
  element.tabIndex = 0;
  element.onclick = onActivate;
  element.onkeydown = (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    onActivate();
  };
}

/** Calls `onResize` when the width of `element` changes. */
export function observeWidth(element: Element, onResize: () => void): void {
  let width = element.clientWidth;
  new ResizeObserver(() => {
    if (element.clientWidth === width) return;
    width = element.clientWidth;
    // Resizing inside the callback causes a ResizeObserver loop error.
    requestAnimationFrame(onResize);
  }).observe(element);
}

export function saveFile(name: string, content: Blob): void {
  const href = URL.createObjectURL(content);
  createElement("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
