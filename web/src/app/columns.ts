// The choices that a data set's columns offer, and the columns that an analysis lacks.

import type { ColumnDescription, Description } from "./api";
import type { Choices } from "./controls";
import { formatDay } from "./state";

/** A column with more values is not offered as a group or a condition. */
const MAX_GROUP_VALUES = 60;
const MAX_NUMERIC_LEVELS = 12;

const isCategorical = ({ kind, distinct_count: count }: ColumnDescription) =>
  kind === "text" ? count <= MAX_GROUP_VALUES : kind === "number" && count <= MAX_NUMERIC_LEVELS;

export const listNames = (columns: ColumnDescription[]): Choices => columns.map(({ name }) => [name, name]);

export function listProductAttributes({ columns }: Description): Choices {
  const attributes = columns.filter(
    ({ describes_products, kind, role }) => describes_products && kind === "text" && !role,
  );
  return listNames(attributes.toSorted((a, b) => a.distinct_count - b.distinct_count));
}

/** Lists the attributes that group products, unlike a name or a second code. */
function listCategoryNames({ columns, ...data }: Description): string[] {
  const itemCount = columns.find(({ role }) => role === "item")?.distinct_count ?? Infinity;
  const isIdentifier = ({ name, origin, distinct_count: count }: ColumnDescription) =>
    origin === "input" ? count > 0.7 * itemCount : /^(product.?|item.?)?(name|description|title)$/i.test(name);
  return listProductAttributes({ ...data, columns: columns.filter((column) => !isIdentifier(column)) }).map(
    ([name]) => name,
  );
}

/** Prefers a column that is named like a category, and else the one with the fewest values. */
export function findCategoryAttribute(data: Description): string {
  const names = listCategoryNames(data);
  return (
    names.find((name) => /categor/i.test(name)) ??
    names.find((name) => /department|aisle|group/i.test(name)) ??
    names[0]
  );
}

/** Returns the attribute within which products replace each other: the narrowest that is named like a category. */
export function findSwitchingAttribute(data: Description): string {
  const names = listCategoryNames(data);
  return names.findLast((name) => /categor|type|kind|group|aisle/i.test(name)) ?? findCategoryAttribute(data);
}

/** Returns the attribute that best names the items, if they are numbers, which mean nothing to a reader. */
export function findLabelAttribute(data: Description): string | undefined {
  const hasNumericItems = data.columns.some(({ role, kind }) => role === "item" && kind === "number");
  const names = hasNumericItems ? listProductAttributes(data).map(([name]) => name) : [];
  const findName = (pattern: RegExp) => names.findLast((name) => pattern.test(name));
  return findName(/name|descr|title/i) ?? findName(/type/i) ?? names.at(-1);
}

function listGroupColumns({ columns }: Description): ColumnDescription[] {
  const isGroupRole = (role: string | null) => role === null || role === "store" || role === "use";
  return columns.filter(
    (column) =>
      column.describes_baskets && isGroupRole(column.role) && (isCategorical(column) || column.role === "store"),
  );
}

function listPeriods({ name, kind, describes_baskets }: ColumnDescription, { time }: Description): Choices {
  const splitDay = time?.column === name && time.days ? formatDay(time.days[1]) : undefined;
  const timePeriods = [
    ["12:00", "morning and afternoon"],
    ["hour", "hour"],
  ];
  const datePeriods = [
    ["weekend", "weekdays and weekend"],
    ...["weekday", "month", "quarter", "year"].map((period) => [period, period]),
    ...(splitDay ? [[splitDay, `before and from ${splitDay}`]] : []),
  ];
  const periods = {
    date: datePeriods,
    datetime: [...datePeriods, ...timePeriods],
    time: timePeriods,
    number: [],
    text: [],
  };
  return describes_baskets ? periods[kind].map(([period, label]) => [`${name}:${period}`, `${name}: ${label}`]) : [];
}

export function listGroupings(data: Description): Choices {
  return [...listNames(listGroupColumns(data)), ...data.columns.flatMap((column) => listPeriods(column, data))];
}

export function listConditions(data: Description): Choices {
  return listGroupColumns(data).flatMap(({ name, values }) =>
    values
      .toSorted(new Intl.Collator("en", { numeric: true }).compare)
      .map((value): Choices[number] => [`${name}=${value}`, `${name} = ${value}`]),
  );
}

/** Returns the grouping of a trend, which has at most some dozens of periods. */
export function findTrendGrouping({ time }: Description): string | undefined {
  if (!time?.days) return undefined;
  const dayCount = time.days[2] - time.days[0];
  return `${time.column}:${dayCount < 70 ? "day" : dayCount < 1200 ? "month" : dayCount < 3600 ? "quarter" : "year"}`;
}

/** Each returns what `data` lacks, if anything. */
export const findMissing = {
  baskets: (data: Description) =>
    data.features.is_table ? "baskets of items, and this is a table of cases" : undefined,
  dates: (data: Description) => (data.time?.days ? undefined : "a column of dates"),
  categories: (data: Description) =>
    listCategoryNames(data).length > 0 ? undefined : "a column of categories, in the file or in a catalogue",
  visits: ({ features, time }: Description) =>
    [features.has_customers ? [] : "a column of customers", time ? [] : "a column of dates or visit numbers"]
      .flat()
      .join(" and ") || undefined,
};
