// Exports rows of the result table as CSV, in the same format as the CLI.

import { result, rowNoun } from "./data";
import type { Column, Row } from "../views/result";
import { saveFile } from "../dom";

function formatText(cell: string): string {
  // Prevent formula injection with a leading apostrophe. Already escaped cells get another, so names round-trip.
  const isFormula = /^'*([\t\r]|\s*[=+\-@＝＋－＠])/.test(cell) && !/^'*-(\d+\.?\d*|\.\d+)$/.test(cell);
  const text = isFormula ? `'${cell}` : cell;
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function formatReal(number: number): string {
  const magnitude = Math.abs(number);
  if (magnitude === Infinity) return number > 0 ? "inf" : "-inf";
  if (magnitude >= 1e16 || (magnitude < 1e-5 && magnitude > 0)) return number.toExponential();
  if (Object.is(number, -0)) return "-0.0";
  return Number.isInteger(number) ? `${number}.0` : String(number);
}

function formatCell(column: Column, { resultIndex }: Row): string {
  if (column.type === "text") return formatText(column.cells[resultIndex] ?? "");
  const number = column.cells[resultIndex];
  if (Number.isNaN(number)) return "";
  return column.type === "real" ? formatReal(number) : String(column.type === "boolean" ? number !== 0 : number);
}

export function downloadCsv(rows: Row[]): void {
  const lines = [
    result.columns.map(({ name }) => formatText(name)),
    ...rows.map((row) => result.columns.map((column) => formatCell(column, row))),
  ];
  const text = lines.map((cells) => `${cells.join(",")}\n`).join("");
  // Excel decodes UTF-8 only if the file starts with a byte-order mark.
  const byteOrderMark = /\P{ASCII}/u.test(text) ? "\ufeff" : "";
  saveFile(`${rowNoun}s.csv`, new Blob([byteOrderMark, text], { type: "text/csv" }));
}
