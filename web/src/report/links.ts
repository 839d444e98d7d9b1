// Click handlers for the quick links and the findings' links. They set filters, which are stored in the URL fragment.

import { tables } from "./data";
import { getElement } from "../dom";
import { updateFilters, getFilteredRows, replaceFilters } from "./filters";
import { normalizeName } from "../name-matching";

const links = [...document.querySelectorAll<HTMLAnchorElement>("#quick-links li a")];
const getLinkTitle = (link: HTMLAnchorElement) => tables[Number(link.hash.split("-")[1])].title;

function scrollToTables(): void {
  getElement("#tables").scrollIntoView();
  document.querySelector<HTMLElement>("#tables button")?.focus({ preventScroll: true });
}

function showTable(title: string): void {
  updateFilters({ table: title, family: "", from: "", to: "" });
  if (getFilteredRows().length === 0) replaceFilters(new URLSearchParams({ table: title }));
}

export function initLinks(): void {
  const bindLink = (link: HTMLAnchorElement, applyFilter: () => void) => {
    link.onclick = (event) => {
      event.preventDefault();
      applyFilter();
      scrollToTables();
    };
  };
  for (const link of links) bindLink(link, () => showTable(getLinkTitle(link)));
  for (const link of document.querySelectorAll<HTMLAnchorElement>("#findings a.scripted")) {
    bindLink(link, () => replaceFilters(new URLSearchParams(link.hash.slice(1))));
  }
  for (const link of document.querySelectorAll<HTMLAnchorElement>(".to-tables")) bindLink(link, () => {});
  const searchInput = getElement<HTMLInputElement>("#quick-links input");
  searchInput.oninput = () => {
    const words = normalizeName(searchInput.value).split(" ");
    for (const link of links)
      link.parentElement!.hidden = !words.every((word) => normalizeName(link.textContent).includes(word));
    getElement("#quick-links .hint").hidden = links.some((link) => !link.parentElement!.hidden);
  };
}
