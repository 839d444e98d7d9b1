// Entry point of the report of a plain table: searches, sorts and pages its rows.

import { createButton, createElement, getElement, saveFile } from "../dom";
import { normalizeName } from "../name-matching";
import { formatNumber, pluralize } from "../numbers";

const ROWS_PER_PAGE = 200;

const container = getElement("#rows");
const template = createElement("template");
template.innerHTML = container.querySelector("noscript")?.textContent ?? container.innerHTML;
const table = template.content.querySelector("table")!;
const headings = [...table.tHead!.rows[0].cells];
const allRows = [...table.tBodies[0].rows].map((element) => {
  const texts = [...element.querySelectorAll(".name, .tag")].map((cell) => cell.textContent);
  return { element, key: normalizeName(texts.join(" ")) };
});
const searchInput = getElement<HTMLInputElement>("#search input");
const moreButton = createButton("", () => renderRows(table.tBodies[0].rows.length + 5 * ROWS_PER_PAGE), {
  class: "more",
});
const collator = new Intl.Collator("en", { numeric: true });

/** The address holds the search text and the order, which is a column index with a sign for descending. */
const readState = () => new URLSearchParams(location.hash.slice(1));

function writeState(name: string, value: string): void {
  const state = readState();
  state.set(name, value);
  history.replaceState(null, "", `${location.href.split("#")[0]}#${state}`);
  renderRows(ROWS_PER_PAGE);
}

function compareCells(a: HTMLElement, b: HTMLElement, sign: number): number {
  // An empty cell is last in both directions.
  if (a.textContent === "" || b.textContent === "") return Number(a.textContent === "") - Number(b.textContent === "");
  if (a.dataset.value === undefined) return sign * collator.compare(a.textContent, b.textContent);
  const [first, second] = [a, b].map((cell) => Number(cell.dataset.value!.replace("inf", "Infinity")));
  return sign * (first - second || 0);
}

function renderRows(limit: number): void {
  const state = readState();
  const words = normalizeName(state.get("text") ?? "").split(" ");
  let rows = allRows.filter(({ key }) => words.every((word) => key.includes(word))).map(({ element }) => element);
  const [sort, sign] = [state.get("sort") ?? "", state.get("sort")?.startsWith("-") ? -1 : 1];
  const column = headings.findIndex((_, index) => sort === `${index}` || sort === `-${index}`);
  if (column >= 0) rows = rows.toSorted((a, b) => compareCells(a.cells[column], b.cells[column], sign));
  headings.forEach((heading, index) => {
    heading.ariaSort = index === column ? (sign < 0 ? "descending" : "ascending") : null;
  });
  table.tBodies[0].replaceChildren(...rows.slice(0, limit));
  moreButton.hidden = rows.length <= limit;
  moreButton.textContent = `Show more (${formatNumber(limit)} of ${formatNumber(rows.length)} shown)`;
  const filteredPrefix = rows.length === allRows.length ? "" : `${formatNumber(rows.length)} of `;
  getElement("#status").textContent = filteredPrefix + pluralize(allRows.length, "row");
}

headings.forEach((heading, index) => {
  const isAscendingFirst = heading.classList.contains("item") || heading.dataset.column === "p_value";
  const cycle = isAscendingFirst ? [`${index}`, `-${index}`, ""] : [`-${index}`, `${index}`, ""];
  const advanceSort = () =>
    writeState("sort", cycle[(cycle.indexOf(readState().get("sort") ?? "") + 1) % cycle.length]);
  const label = heading.textContent;
  heading.replaceChildren(
    createButton(label, advanceSort, { class: "on-screen" }),
    createElement("span", { class: "on-paper" }, label),
  );
});
searchInput.value = readState().get("text") ?? "";
searchInput.oninput = () => writeState("text", searchInput.value);
getElement("#search").onsubmit = (event) => event.preventDefault();
getElement("#download").onclick = () => {
  const [name, csv]: [string, string] = JSON.parse(getElement("#data").textContent);
  saveFile(name, new Blob([csv], { type: "text/csv" }));
};
window.addEventListener("beforeprint", () => renderRows(allRows.length));
document.documentElement.classList.add("has-script");
renderRows(ROWS_PER_PAGE);
container.replaceChildren(table, moreButton);
