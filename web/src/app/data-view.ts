// The view of the open files: their first rows, each column's role, sample baskets and the cleaning.

import { createButton, createElement, createHint, type Child } from "../dom";
import { fetchAnswer, fetchBaskets, type Description } from "./api";
import { listNames, listProductAttributes } from "./columns";
import { createForm, type Choices, type Control } from "./controls";
import { createFilePicker, getFileName } from "./files";
import { capitalize, createAsyncElement, renderText } from "./messages";
import { renderBaskets } from "./rule-detail";
import { buildQuery, getValues, isOptionKey, listKeys, updateState } from "./state";

const ROLE_LABELS: Record<string, string> = {
  basket: "Basket",
  item: "Item",
  use: "Used",
  quantity: "Quantity",
  value: "Line amount",
  price: "Unit price",
  customer: "Customer",
  time: "Date or visit",
  store: "Store",
  weight: "Survey weight",
  cluster: "Sampling unit",
  frequency: "Frequency",
};
/** The roles that may be given to several columns, and those that `none` leaves without a column. */
const LIST_ROLES = ["basket", "use", "cluster"];
const OPTIONAL_ROLES = ["quantity", "customer", "time", "store", "weight"];
const LAYOUTS: Choices = [
  ["long", "One item of a basket"],
  ["list", "A basket, with its items in one cell"],
  ["baskets", "A basket, with an item in each cell"],
  ["onehot", "A basket, with a column for each item"],
  ["table", "A case, with a column for each attribute"],
];

function createSection(title: string, ...children: Child[]): HTMLElement {
  return createElement("section", { class: "panel", "aria-label": title }, createElement("h3", {}, title), ...children);
}

function defineRoleControl(name: string, data: Description | undefined): Control {
  const label = ROLE_LABELS[name];
  if (!data) return { name, label, type: "text", placeholder: "A column's name" };
  const currentNames = data.columns.filter(({ role }) => role === name).map((column) => column.name);
  const choices: Choices = [
    ["", `${currentNames.join(", ") || "None"} (automatic)`],
    ...(OPTIONAL_ROLES.includes(name) ? ([["none", "None"]] as Choices) : []),
    ...listNames(data.columns.filter(({ origin }) => origin !== "catalog")),
  ];
  if (getValues(name).length > 0) choices[0][1] = LIST_ROLES.includes(name) ? "Add a column…" : "Automatic";
  return { name, label, type: LIST_ROLES.includes(name) ? "list" : "select", choices };
}

/** `data` is undefined if the files could not be read, and the roles are then typed. */
export function listRoleControls(data: Description | undefined): Control[] {
  const layoutLabel = LAYOUTS.find(([layout]) => layout === data?.layout)?.[1];
  const automaticLabel = layoutLabel && getValues("layout").length === 0 ? `${layoutLabel} (automatic)` : "Automatic";
  const salesRoles = ["basket", "item", "quantity", "value", "price", "customer", "time", "store"];
  const roles = !data
    ? ["basket", "item"]
    : data.features.is_table
      ? ["use", "weight", "cluster", "frequency"]
      : salesRoles;
  const attributes = data ? listProductAttributes(data) : [];
  const labelControl: Control = {
    name: "label",
    label: "Show items as",
    type: "select",
    choices: [["", "Automatic"], ...attributes],
  };
  const formatControls = [
    ["sheet", "Sheet"],
    ["delimiter", "Separator"],
    ["encoding", "Encoding"],
    ["date_order", "Date order"],
  ];
  return [
    { name: "layout", label: "Each row is", type: "select", choices: [["", automaticLabel], ...LAYOUTS] },
    ...roles.map((role) => defineRoleControl(role, data)),
    ...(attributes.length > 0 ? [labelControl] : []),
    ...formatControls.map(([name, label]): Control => ({
      name,
      label,
      type: "text",
      placeholder: "Automatic",
      isAdvanced: true,
    })),
  ];
}

export function listCleaningControls({ features }: Description): Control[] {
  if (features.is_table) {
    return [
      { name: "missing", label: "Count a blank cell as absent, not unknown", type: "checkbox", checkedValue: "absent" },
      { name: "bins", label: "Ranges for each number", type: "text", placeholder: "4" },
      { name: "cut", label: "Own ranges", type: "list", placeholder: "such as age=25,45" },
    ];
  }
  return [
    { name: "quantity", label: "Keep returns and lines without a quantity", type: "checkbox", checkedValue: "none" },
    { name: "exact_names", label: "Keep names apart that differ in case or spacing", type: "checkbox" },
    { name: "keep_non_products", label: "Keep postage and other non-products", type: "checkbox" },
    { name: "max_basket_size", label: "Leave out baskets over", type: "text", placeholder: "No limit" },
    { name: "exclude", label: "Leave out items", type: "items", placeholder: "None" },
  ];
}

function renderFiles(): HTMLElement {
  const renderFileList = (key: string, label: string, pickerLabel: string) => {
    const setFiles = (ids: string[]) => updateState({ [key]: ids });
    const createChip = (id: string) =>
      createButton(`${getFileName(id)} ×`, () => setFiles(getValues(key).filter((otherId) => otherId !== id)), {
        "aria-label": `Remove ${getFileName(id)}`,
      });
    const isSingle = key === "catalog";
    const picker = createFilePicker(pickerLabel, !isSingle, (ids) =>
      setFiles(isSingle ? ids : [...getValues(key), ...ids]),
    );
    const chips = createElement("span", { class: "chips" }, ...getValues(key).map(createChip));
    return createElement("div", { class: "actions" }, createElement("span", { class: "hint" }, label), chips, picker);
  };
  return createSection(
    "Files",
    renderFileList("file", "Baskets or cases", "Add a file with the same columns"),
    renderFileList("catalog", "Product names and categories", "Add a catalogue"),
    renderFileList("join", "Orders, customers or stores", "Add a table to join"),
  );
}

function renderFirstRows({ columns, rows }: Description): HTMLElement {
  const renderHeading = ({ name, role }: Description["columns"][number]) =>
    createElement(
      "th",
      { scope: "col" },
      name,
      role ? createElement("span", { class: "tag passes" }, ROLE_LABELS[role]) : "",
    );
  const headings = columns.filter(({ origin }) => origin === "input").map(renderHeading);
  const bodyRows = rows.map((cells) => createElement("tr", {}, ...cells.map((cell) => createElement("td", {}, cell))));
  const head = createElement("thead", {}, createElement("tr", {}, ...headings));
  const table = createElement("table", { class: "plain preview" }, head, createElement("tbody", {}, ...bodyRows));
  return createElement("div", { class: "scrolls", tabindex: 0, role: "region", "aria-label": "First rows" }, table);
}

/** Lists the options in force that `controls` do not show, such as those of the command line, to be removed. */
function renderOtherOptions(controls: Control[]): HTMLElement {
  const shownKeys = new Set(["catalog", "join", "level", ...controls.map(({ name }) => name)]);
  const createChip = (key: string) =>
    createButton(`${capitalize(key.replaceAll("_", " "))}: ${getValues(key).join(", ")} ×`, () =>
      updateState({ [key]: "" }),
    );
  const chips = listKeys()
    .filter((key) => isOptionKey(key) && !shownKeys.has(key))
    .map(createChip);
  return createElement("div", { class: "actions" }, createElement("span", { class: "chips" }, ...chips));
}

export function renderDataView(data: Description | undefined, signal: AbortSignal): HTMLElement[] {
  const [roleControls, cleaningControls] = [listRoleControls(data), data ? listCleaningControls(data) : []];
  const roleForm = createForm("Roles", "", roleControls).element;
  const otherOptions = renderOtherOptions([...roleControls, ...cleaningControls]);
  if (!data) return [createSection("Columns", roleForm, otherOptions), renderFiles()];

  const unit = data.features.is_table ? "case" : "basket";
  const notes = createAsyncElement(async (container) => {
    const answer = await fetchAnswer(buildQuery("inspect"), undefined, signal);
    const items = [...answer.notes, ...answer.findings].map(({ text }) => createElement("li", {}, ...renderText(text)));
    container.replaceChildren(createElement("ul", { class: "statements" }, ...items));
  });
  const baskets = createAsyncElement(async (container) =>
    container.replaceChildren(...renderBaskets(await fetchBaskets(buildQuery("inspect"), signal), unit)),
  );
  return [
    createSection(
      "Columns",
      createHint("Change a role if it is wrong."),
      renderFirstRows(data),
      roleForm,
      otherOptions,
    ),
    createSection(`Sample ${unit}s`, baskets),
    createSection("Cleaning", notes, createForm("Cleaning", "", cleaningControls).element),
    renderFiles(),
  ];
}
