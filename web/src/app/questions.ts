// The views that ask the engine a question: the controls of each, and the panels that they determine.

import type { Description, Query } from "./api";
import {
  findCategoryAttribute,
  findMissing,
  findSwitchingAttribute,
  findTrendGrouping,
  listGroupings,
  listProductAttributes,
} from "./columns";
import type { Choices, Control } from "./controls";
import type { PanelSpec } from "./panel";
import { chartsPart, findingsPart, heatMapPart, leadingFindingsPart, riskChartsPart, trendPart } from "./parts";
import { buildQuery, findSplitDate, type Changes } from "./state";

export interface Question {
  title: string;
  question: string;
  /** Returns what `data` lacks for the whole view. */
  findMissing?: (data: Description) => string | undefined;
  listControls: (data: Description) => Control[];
  /** `values` has the controls that are set. An empty list of panels shows `prompt`. */
  buildPanels: (values: Record<string, string[]>, data: Description) => PanelSpec[];
  prompt?: string;
}

const defineText = (name: string, label: string, placeholder: string): Control => ({
  name,
  label,
  type: "text",
  placeholder,
});
const defineSwitch = (name: string, label: string): Control => ({ name, label, type: "checkbox" });
const defineSelect = (name: string, label: string, choices: Choices): Control => ({
  name,
  label,
  type: "select",
  choices,
});
const defineItems = (name: string, label: string): Control => ({ name, label, type: "items", placeholder: "Any" });
const markAdvanced = (...controls: Control[]) => controls.map((control) => ({ ...control, isAdvanced: true }));

/** Defines a choice among `choices`, or nothing if there are none. */
function defineOptional(name: string, label: string, choices: Choices, emptyLabel = "None"): Control[] {
  return choices.length > 0 ? [defineSelect(name, label, [["", emptyLabel], ...choices])] : [];
}

function defineSort(defaultLabel: string, choices: Choices, valueChoices: Choices, data: Description): Control {
  return defineSelect("sort", "Order", [
    ["", defaultLabel],
    ...choices,
    ...(data.features.has_values ? valueChoices : []),
  ]);
}

const listAttributeControls = (data: Description) => [
  ...defineOptional("across", "Only across", listProductAttributes(data), "Anything"),
  ...defineOptional("within", "Only within", listProductAttributes(data), "Anything"),
];

const MIN_SUPPORT = defineText("min_support", "Minimum support", "20 or 1%");
const MIN_CONFIDENCE = defineText("min_confidence", "Minimum confidence", "such as 30%");
const MAX_LENGTH = defineText("max_length", "Most items", "Automatic");
const TOP = defineText("top", "Keep the best", "Automatic");
const NO_VARIANTS = defineSwitch("no_variants", "Hide variants of one product");
const SIGNIFICANT = defineSwitch("significant", "Only what passes the test");
const RULE_ORDERS: Choices = [
  ["lift", "Lift"],
  ["confidence", "Confidence"],
  ["count", "Count"],
];
/** A rule's row opens to these figures. */
const RULE_DETAILS = ["lhs_count", "rhs_count", "cases", "leverage", "conviction", "interaction", "p_value"];

function buildRulePanel(title: string, query: Query, spec: Partial<PanelSpec> = {}): PanelSpec {
  return {
    title,
    query,
    parts: [leadingFindingsPart, chartsPart],
    isSummaryLast: true,
    hiddenColumns: RULE_DETAILS,
    ...spec,
  };
}

function buildProductPanels(item: string, within: string, data: Description): PanelSpec[] {
  const buildPanel = (title: string, command: string, options: Changes, spec: Partial<PanelSpec>): PanelSpec => {
    return {
      title,
      query: buildQuery(command, options, data),
      pageSize: 10,
      isSummaryLast: true,
      hiddenColumns: ["lhs", "basis", ...RULE_DETAILS],
      ...spec,
    };
  };
  const trendSpec = { missing: findMissing.dates(data), parts: [trendPart], pageSize: 0 };
  const missing = findMissing.visits(data);
  return [
    buildPanel("Its sales", "items", { only: item }, {}),
    buildPanel("Its trend", "items", { only: item, by: findTrendGrouping(data) ?? "" }, trendSpec),
    buildPanel(
      "What goes with it",
      "companions",
      { lhs: item },
      { emptyText: "Nothing is bought with it clearly more often than with other products." },
    ),
    buildPanel(
      "What its buyers take instead",
      "switching",
      { lhs: item, within },
      {
        missing: missing ?? findMissing.categories(data),
        hiddenColumns: ["item", "item_label"],
        emptyText: "Too few of its buyers switch to tell.",
      },
    ),
    buildPanel(
      "What follows it",
      "next",
      { lhs: item, significant: "true" },
      { missing, emptyText: "Nothing follows it clearly more often than expected." },
    ),
  ];
}

function buildRecheckPanels({ split, rules }: Record<string, string[]>, data: Description): PanelSpec[] {
  const spec = { parts: [], isSummaryLast: false, hiddenColumns: [...RULE_DETAILS, "support", "saved_support"] };
  if (rules) return [buildRulePanel("The saved rules, on this data", buildQuery("measure", { rules }, data), spec)];
  const missing = findMissing.dates(data) && "a column of dates, or a file of saved rules";
  const [column, day] = [data.time?.column, split?.[0] ?? findSplitDate(data)];
  const columns = "count,support,confidence,lift,leverage,adjusted_lift";
  const saved = buildQuery("rules", { where: `${column}<${day}`, significant: "true", columns }, data);
  const query = { ...buildQuery("measure", { where: `${column}>=${day}` }, data), saved };
  return [buildRulePanel("Rules that passed the test earlier, on the later baskets", query, { ...spec, missing })];
}

export const QUESTIONS: Record<string, Question> = {
  findings: {
    title: "Findings",
    question: "What stands out in this data?",
    listControls: () => [],
    buildPanels: (_, data) => [
      buildRulePanel("What goes together", buildQuery("rules", {}, data), { parts: [findingsPart], pageSize: 0 }),
    ],
  },
  rules: {
    title: "Rules",
    question: "Which combinations are more common than expected?",
    listControls: (data) => [
      defineItems("lhs", "If the basket has"),
      defineItems("rhs", "Then it also has"),
      MIN_SUPPORT,
      MIN_CONFIDENCE,
      defineSort(
        "Excess",
        RULE_ORDERS,
        [
          ["excess_value", "Excess value"],
          ["value", "Money"],
        ],
        data,
      ),
      SIGNIFICANT,
      ...(data.features.is_table ? [] : [NO_VARIANTS]),
      ...markAdvanced(
        defineText("min_lift", "Minimum lift", "such as 2"),
        MAX_LENGTH,
        TOP,
        ...listAttributeControls(data),
        ...defineOptional("by", "Separately for each", listGroupings(data)),
        ...defineOptional("adjust_for", "Allow for", listGroupings(data), "The default"),
        defineText("lhs_where", "Count the first item only if", "such as discount>0"),
      ),
    ],
    buildPanels: (values, data) => [buildRulePanel("Rules", buildQuery("rules", values, data))],
  },
  itemsets: {
    title: "Itemsets",
    question: "Which sets of items are frequent?",
    listControls: () => [
      { ...MIN_SUPPORT, placeholder: "0.2%" },
      defineText("min_length", "Fewest items", "2"),
      { ...MAX_LENGTH, placeholder: "3" },
      TOP,
      defineSwitch("closed", "Only closed sets"),
      defineSwitch("maximal", "Only maximal sets"),
    ],
    buildPanels: (values, data) => {
      const query = buildQuery(
        "itemsets",
        {
          min_support: "0.2%",
          min_length: "2",
          max_length: String(Math.max(3, Number(values.min_length) || 0)),
          ...values,
        },
        data,
      );
      return [{ title: "Itemsets", query, parts: [chartsPart] }];
    },
  },
  bundles: {
    title: "Bundles",
    question: "Which sets should we sell together?",
    findMissing: findMissing.baskets,
    listControls: (data) => [
      defineText("size", "Items in a bundle", "3"),
      defineText("top", "Bundles", "10"),
      ...listAttributeControls(data),
      NO_VARIANTS,
      SIGNIFICANT,
    ],
    buildPanels: (values, data) => [{ title: "Bundles", query: buildQuery("bundles", values, data) }],
  },
  categories: {
    title: "Categories",
    question: "Which categories go together, and which products link them?",
    findMissing: findMissing.categories,
    listControls: (data) =>
      defineOptional("category", "Category", listProductAttributes(data), findCategoryAttribute(data)),
    buildPanels: ({ category = [] }, data) => {
      const column = category[0] ?? findCategoryAttribute(data);
      return [
        buildRulePanel("Categories that go together", buildQuery("rules", { level: column }, data), {
          parts: [leadingFindingsPart],
          pageSize: 10,
        }),
        buildRulePanel("Products that link two categories", buildQuery("rules", { across: column }, data), {
          parts: [heatMapPart],
          pageSize: 10,
        }),
      ];
    },
  },
  items: {
    title: "Items",
    question: "What sells, and in which baskets?",
    listControls: (data) => {
      const customerOrders: Choices = data.features.has_customers
        ? [
            ["customers", "Customers"],
            ["repeat_rate", "Repeat rate"],
          ]
        : [];
      const orders: Choices = [["mean_basket_size", "Size of its baskets"], ...customerOrders];
      return [
        defineSort(
          "Baskets",
          orders,
          [
            ["value", "Its own sales"],
            ["attached_value", "Sales of the rest of its baskets"],
          ],
          data,
        ),
        MIN_SUPPORT,
      ];
    },
    buildPanels: (values, data) => [{ title: "Items", query: buildQuery("items", values, data) }],
  },
  product: {
    title: "One product",
    question: "What goes with it, replaces it and follows it?",
    findMissing: findMissing.baskets,
    listControls: (data) => [
      { name: "item", label: "Product", type: "item", placeholder: "Type part of its name" },
      ...(findMissing.visits(data)
        ? []
        : defineOptional(
            "within",
            "Replacements from the same",
            listProductAttributes(data),
            findSwitchingAttribute(data),
          )),
    ],
    buildPanels: ({ item, within = [] }, data) =>
      item
        ? buildProductPanels(item[0], within[0] ?? findSwitchingAttribute(data) ?? "", data)
        : [{ title: "Choose a product", query: buildQuery("items", {}, data), pageSize: 10 }],
  },
  compare: {
    title: "Compare groups",
    question: "What differs between stores, periods or groups?",
    findMissing: (data) =>
      listGroupings(data).length > 0 ? undefined : "a column of dates or groups, in the file or in a joined table",
    listControls: (data) => defineOptional("by", "Groups", listGroupings(data), "Choose…"),
    prompt: "Choose the groups to compare.",
    buildPanels: ({ by }, data) =>
      by
        ? [
            { title: "Items that differ", query: buildQuery("items", { by }, data), pageSize: 15 },
            {
              title: "Rules that differ",
              query: buildQuery("compare", { by }, data),
              statementCodes: ["rules_compared", "changes_found"],
              pageSize: 15,
            },
          ]
        : [],
  },
  recheck: {
    title: "Re-check",
    question: "Do the rules still hold on other baskets?",
    listControls: ({ time }) =>
      time?.days ? [defineText("split", "Find rules before, and check them from", "The middle date")] : [],
    buildPanels: buildRecheckPanels,
  },
  study: {
    title: "Study",
    question: "Which conditions raise or lower a risk?",
    findMissing: ({ features }) =>
      features.is_table ? undefined : "a table with one row for each case and a column of outcomes",
    listControls: (data) => [
      { name: "rhs", label: "Outcome", type: "item", placeholder: "such as injury=yes" },
      {
        name: "adjust_for",
        label: "Allow for",
        type: "list",
        choices: [["", "Add a column…"], ...listGroupings(data)],
      },
      defineSelect("direction", "Look for", [
        ["", "Higher risks"],
        ["down", "Lower risks"],
        ["both", "Both"],
      ]),
      MIN_SUPPORT,
      MAX_LENGTH,
      SIGNIFICANT,
    ],
    prompt: "Choose the outcome to explain.",
    buildPanels: (values, data) =>
      values.rhs
        ? [buildRulePanel("Risks", buildQuery("rules", values, data), { parts: [findingsPart, riskChartsPart] })]
        : [],
  },
  next: {
    title: "Next visits",
    question: "What do customers buy on a later visit?",
    findMissing: findMissing.visits,
    listControls: () => [
      defineItems("lhs", "After buying"),
      defineItems("rhs", "They buy"),
      defineText("days", "Within days", "The next visit"),
      MIN_SUPPORT,
      SIGNIFICANT,
      NO_VARIANTS,
    ],
    buildPanels: (values, data) => [buildRulePanel("Next visits", buildQuery("next", values, data))],
  },
  customers: {
    title: "Customers",
    question: "What will each customer buy next?",
    findMissing: findMissing.visits,
    listControls: () => [defineText("top", "Items for each customer", "5")],
    buildPanels: (values, data) => [
      {
        title: "Each customer's next basket",
        query: buildQuery("recommend", { next_basket: "true", ...values }, data),
        pageSize: 30,
      },
    ],
  },
  basket: {
    title: "Try a basket",
    question: "What should this basket be offered?",
    findMissing: findMissing.baskets,
    listControls: () => [{ ...defineItems("with", "In the basket"), placeholder: "Type an item" }],
    prompt: "Add an item to the basket.",
    buildPanels: (values, data) =>
      values.with ? [{ title: "Offers", query: buildQuery("recommend", values, data), hiddenColumns: ["basket"] }] : [],
  },
};
