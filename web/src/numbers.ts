// Number formatting. The output must match src/numbers.rs.

const createFormatter = (options: Intl.NumberFormatOptions) => new Intl.NumberFormat("en-US", options).format;
const formatTwoDecimals = createFormatter({ minimumFractionDigits: 2, maximumFractionDigits: 2, useGrouping: false });
const formatTwoSignificantDigits = createFormatter({ maximumSignificantDigits: 2 });

export const formatNumber = createFormatter({});

export function pluralize(count: number, noun: string): string {
  return `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function formatDecimal(value: number): string {
  if (Number.isNaN(value)) return "–";
  return value > 0 && value < 0.0995 ? formatTwoSignificantDigits(value) : formatTwoDecimals(value);
}

/** Formats `fraction` as a percentage. Only exactly 0 gives 0%, and only exactly 1 gives 100%. */
export function formatPercent(fraction: number): string {
  if (Number.isNaN(fraction)) return "–";
  return `${fraction > 0.99 ? formatNumber(100 - Number(formatTwoSignificantDigits(100 - 100 * fraction))) : formatTwoSignificantDigits(100 * fraction)}%`;
}
