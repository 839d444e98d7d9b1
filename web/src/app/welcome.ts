// The view without data: a drop area and the examples.

import { createButton, createElement, createHint } from "../dom";
import { createFilePicker, launch } from "./files";
import { resetState, type Changes } from "./state";

const { examples: ids } = launch;
const EXAMPLES: [title: string, description: string, state: Changes][] = [
  [
    "A grocer",
    "Till lines with prices, categories and households",
    { file: ids["grocer.csv"], join: ids["households.csv"], price: "price" },
  ],
  [
    "A shop with a catalogue",
    "Orders by product id, and a product list",
    { file: ids["shop.csv"], catalog: ids["products.csv"] },
  ],
  [
    "Injuries at work",
    "A table of staff, for a study of risks",
    { file: ids["staff.csv"], view: "study", "study.rhs": "injury=yes" },
  ],
  ["Twenty baskets", "Small enough to check by hand", { file: ids["sales.csv"] }],
];

export function renderWelcome(): HTMLElement[] {
  const renderExample = ([title, description, state]: (typeof EXAMPLES)[number]) => {
    const button = createButton("", () => resetState(state));
    button.append(createElement("b", {}, title), createElement("small", {}, description));
    return button;
  };
  return [
    createElement(
      "section",
      { class: "drop-area" },
      createElement("h2", {}, "Drop your sales file here"),
      createElement("p", {}, "Till lines, orders or a table of cases: CSV, Excel, Parquet, SAS, JSON and more."),
      createFilePicker("Choose files", true, (fileIds) => resetState({ file: fileIds })),
      createHint("The data goes only to the basketry that you started."),
    ),
    createElement("h2", {}, "Or try an example"),
    createElement("div", { class: "cards" }, ...EXAMPLES.map(renderExample)),
  ];
}
