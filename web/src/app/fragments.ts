// Parses the HTML that the server renders with the report's templates, in which users' text is escaped.

import { createElement } from "../dom";
import type { PartContext } from "./panel";
import { buildLink } from "./state";

export function parseFragment(html: string): HTMLElement {
  const template = createElement("template");
  // The content security policy forbids the style attribute. Quotes in text are escaped, so only markup matches.
  template.innerHTML = html.replaceAll(' style="', ' data-style="');
  for (const element of template.content.querySelectorAll<HTMLElement>("[data-style]"))
    element.style.cssText = element.dataset.style!;
  return template.content.firstElementChild as HTMLElement;
}

/** Links each of `nameElements` to the view of its product, if the items of the query are the data's products. */
export function linkProducts(nameElements: Iterable<Element>, { query, data }: PartContext): void {
  if (data.features.is_table || query.options.level) return;
  for (const element of nameElements) {
    const link = createElement("a", { tabindex: -1, href: "#" }, element.textContent);
    // The state may change while the link is shown.
    link.onpointerenter = link.onclick = () => {
      link.href = buildLink({ view: "product", "product.item": link.textContent });
    };
    element.replaceChildren(link);
  }
}
