// The parts that all charts share: the SVG element, axes with grid lines, and text.

import type { Axis, AxisDomain } from "d3-axis";
import { select } from "d3-selection";
import { createSvgElement } from "../dom";

export function createChart(label: string, width: number, height: number): SVGSVGElement {
  return createSvgElement("svg", {
    class: "chart",
    viewBox: `0 0 ${width} ${height}`,
    role: "img",
    "aria-label": label,
  });
}

/** Renders `axis` at (`x`, `y`), with grid lines of `gridLength` across the plot. */
export function renderAxis<T extends AxisDomain>(axis: Axis<T>, x: number, y: number, gridLength: number): SVGElement {
  const group = createSvgElement("g", { class: "axis", transform: `translate(${x},${y})` });
  select(group).call(axis.tickSize(-gridLength).tickPadding(7)).select(".domain").remove();
  return group;
}

export function createLabel(text: string, x: number, y: number, anchor = "start"): SVGElement {
  return createSvgElement("text", { x, y, "text-anchor": anchor }, text);
}

/** Wraps `text` at word boundaries. A word that is much longer than a line is split. */
export function wrapText(text: string, maxLineLength: number): string[] {
  const lines: string[] = [];
  for (const word of text.match(new RegExp(`\\S{1,${maxLineLength + 3}}`, "gu")) ?? []) {
    if (lines.length > 0 && lines.at(-1)!.length + word.length < maxLineLength) lines[lines.length - 1] += ` ${word}`;
    else lines.push(word);
  }
  return lines;
}
