// Deserializes the rules or itemsets that crates/report/src/page/data.rs serializes.

type SerializedRow = [
  resultIndex: number,
  lhs: number[],
  clusterNumber: number,
  isLower: number,
  score: SerializedNumber,
  linkWeights: SerializedNumber[],
];
/** Infinity is a string, and NaN is null. */
type SerializedNumber = number | string | null;
type SerializedColumn =
  | { name: string; type: "integer" | "boolean" | "real"; cells: SerializedNumber[] }
  | { name: string; type: "text"; dictionary: number; cells: number[] };

/** A column of the result table, indexed by `Row.resultIndex`. */
export type Column =
  | { name: string; type: "integer" | "boolean" | "real"; cells: number[] }
  | { name: string; type: "text"; cells: (string | undefined)[] };

interface SerializedResult {
  noun: "rule" | "pair" | "itemset";
  unit: "basket" | "case" | "visit";
  isTested: boolean;
  /** Whether the results are negative associations. */
  isNegative: boolean;
  /** Whether the consequent is bought on a later visit. */
  isSequential: boolean;
  /** Pairs of a row index and an item of its consequent, in the order in which they are recommended. */
  recommendations: number[];
  /** Whether the baseline is the stratified expected rate instead of the overall base rate. */
  isAdjusted: boolean;
  /** Whether the risk ratios are adjusted for covariates. */
  hasAdjustedRisks: boolean;
  /** The category of each entry of `names`. */
  categories: string[] | null;
  categoryTitle: string | null;
  /** The top products by descending count. `basis` is the category that a companion was derived from, or empty. */
  products: {
    list: [
      name: string,
      count: number,
      [name: string, count: number, confidence: number, lift: number | null, basis: string][],
      support: number,
      id: string,
    ][];
    productCount: number;
  } | null;
  groupedBy: string | null;
  names: string[];
  /** Whether rates have survey weights. Counts never do. */
  isWeighted: boolean;
  /** The `basis` of a companion that is not a fallback. */
  ownBasis: string;
  /** The result's columns. */
  columns: SerializedColumn[];
  dictionaries: string[][];
  /** Values of the same rows that are not columns of the result. A single cell applies to every row. */
  details: [name: string, cells: SerializedNumber[]][];
  groups: Group[];
  tables: { title: string; group: number; rhs: number[]; rows: SerializedRow[] }[];
}

export interface Result extends Omit<SerializedResult, "columns" | "tables"> {
  hasRules: boolean;
  columns: Column[];
  numberColumns: Map<string, number[]>;
  tables: Table[];
  rows: Row[];
}

export interface Group {
  label: string;
  /** The number of baskets, which saved rules do not record. */
  total: number | null;
}

/** The rules of one consequent, or the itemsets of one size, in one group. */
export interface Table {
  /** The index of the table's `<section>` in the markup. */
  index: number;
  title: string;
  group: Group;
  rhs: number[];
}

/** A rule, or an itemset as a rule with no consequent. */
export interface Row {
  result: Result;
  table: Table;
  /** The index of the row's `<tr>` in its table body. */
  index: number;
  lhs: number[];
  /** The index of the row's cells in each column. */
  resultIndex: number;
  /** For a fallback companion, the attribute whose value is the antecedent of the row's measures. */
  fallback: string | undefined;
  count: number;
  lhsCount: number;
  support: number;
  baseRate: number;
  /** The confidence under the stratified null model. */
  expectedRate: number;
  confidence: number;
  lift: number;
  leverage: number;
  adjustedLift: number;
  pValue: number;
  value: number;
  isInteraction: boolean;
  isSignificant: boolean;
  /** The 1-based number of the finding that contains this row, or 0 if none does. */
  clusterNumber: number;
  isReplicated: boolean | null;
  /** Whether the consequent is less frequent with the antecedent than expected. */
  isLower: boolean;
  /** The rank among the findings, and the weight of the link from each antecedent item. */
  score: number;
  linkWeights: number[];
}

const parseNumbers = (cells: SerializedNumber[]): number[] => cells.map((cell) => Number(cell ?? NaN));

/** Returns the row's value of `measure`, or NaN if the result does not have it. */
export function getMeasure({ result, resultIndex }: Pick<Row, "result" | "resultIndex">, measure: string): number {
  const cells = result.numberColumns.get(measure);
  return cells?.[cells.length === 1 ? 0 : resultIndex] ?? NaN;
}

function deserializeRow(result: Result, table: Table, serializedRow: SerializedRow, index: number): Row {
  const [resultIndex, lhs, clusterNumber, isLower, score, linkWeights] = serializedRow;
  const readMeasure = (measure: string) => getMeasure({ result, resultIndex }, measure);
  // The first column is skipped, because a group column may have any name.
  const basis = result.columns.find(({ name }, position) => position > 0 && name === "basis")?.cells[resultIndex];
  return {
    result,
    table,
    index,
    lhs,
    resultIndex,
    fallback: typeof basis === "string" && basis !== result.ownBasis ? basis : undefined,
    count: readMeasure("count"),
    lhsCount: readMeasure("lhs_count"),
    expectedRate: readMeasure("expected_rate"),
    support: readMeasure("support"),
    baseRate: readMeasure("base_rate"),
    confidence: readMeasure("confidence"),
    lift: readMeasure("lift"),
    leverage: readMeasure("leverage"),
    adjustedLift: readMeasure("adjusted_lift"),
    pValue: readMeasure("p_value"),
    value: readMeasure("value"),
    isInteraction: readMeasure("interaction") === 1,
    isSignificant: readMeasure("significant") === 1,
    clusterNumber,
    isReplicated: Number.isNaN(readMeasure("held")) ? null : readMeasure("held") === 1,
    isLower: isLower === 1,
    score: Number(score ?? NaN),
    linkWeights: parseNumbers(linkWeights),
  };
}

export function parseResult(json: string): Result {
  const serialized: SerializedResult = JSON.parse(json);
  const columns = serialized.columns.map((column): Column =>
    column.type === "text"
      ? { ...column, cells: column.cells.map((code) => serialized.dictionaries[column.dictionary][code]) }
      : { ...column, cells: parseNumbers(column.cells) },
  );
  const numberColumns = new Map(serialized.details.map(([name, cells]) => [name, parseNumbers(cells)]));
  for (const column of columns) if (column.type !== "text") numberColumns.set(column.name, column.cells);
  const tables = serialized.tables.map(({ title, group, rhs }, index) => {
    return { index, title, group: serialized.groups[group], rhs };
  });
  const hasRules = serialized.noun !== "itemset";
  const result: Result = { ...serialized, hasRules, columns, numberColumns, tables, rows: [] };
  result.rows = tables.flatMap((table) =>
    serialized.tables[table.index].rows.map((row, index) => deserializeRow(result, table, row, index)),
  );
  return result;
}

export const getItemNames = (row: Row, items: number[]): string[] => items.map((item) => row.result.names[item]);

export function formatRow(row: Row): string {
  const lhsText = getItemNames(row, row.lhs).join(" + ");
  return row.result.hasRules ? `${lhsText} → ${row.table.title}` : lhsText;
}

/** Names the baskets that the row's antecedent count and confidence refer to. */
export function formatAntecedent(row: Row): string {
  const lhsText = getItemNames(row, row.lhs).join(" + ");
  return row.fallback === undefined ? lhsText : `the ${row.fallback} of ${lhsText}`;
}

/** Returns the count and the antecedent count of the rule from only the antecedent item at `lhsIndex`. */
export function getItemCounts(row: Row, lhsIndex: number): [count: number, lhsCount: number] {
  if (row.lhs.length === 1) return [row.count, row.lhsCount];
  return [getMeasure(row, `lhs${lhsIndex + 1}_count`), getMeasure(row, `lhs${lhsIndex + 1}_lhs_count`)];
}

/** Returns the bounds of the 95% interval for the rule's confidence. */
export function getConfidenceInterval(row: Row): [low: number, high: number] {
  return [getMeasure(row, "confidence_low"), getMeasure(row, "confidence_high")];
}
