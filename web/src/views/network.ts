// A graph of the strongest item associations. Nodes are placed on two arcs, so that long labels do not overlap.

import type { Result, Row } from "./result";
import { bindActivation, createHint, createSvgElement } from "../dom";
import { selectTopK } from "../collections";
import { wrapText } from "./chart";
import { createSaveButton } from "./svg-export";

const MAX_NODES = 22;
const MAX_EDGES = 30;
/** Edges are derived from at most this many top-scoring rows. */
const MAX_ROWS = 300;
const HEIGHT = 420;
const CHAR_WIDTH = 7.6;

interface Edge {
  endpoints: [number, number];
  weight: number;
}

function selectTopEdges(rows: Row[]): Edge[] {
  const edges = new Map<string, Edge>();
  const items = new Set<number>();
  for (const row of selectTopK(rows, MAX_ROWS, ({ score }) => score)) {
    for (const [index, source] of row.lhs.entries()) {
      const weight = row.linkWeights[index];
      const { hasRules, isSequential } = row.result;
      for (const target of hasRules ? row.table.rhs : row.lhs) {
        const endpoints: Edge["endpoints"] = isSequential || source < target ? [source, target] : [target, source];
        const isWithinNodeLimit = items.size + endpoints.filter((item) => !items.has(item)).length <= MAX_NODES;
        if (
          source === target ||
          !(weight > 0) ||
          !isWithinNodeLimit ||
          edges.has(String(endpoints)) ||
          edges.size === MAX_EDGES
        )
          continue;
        edges.set(String(endpoints), { endpoints, weight });
        items.add(source).add(target);
      }
    }
  }
  return [...edges.values()].toSorted((a, b) => b.weight - a.weight);
}

/** Returns the items in depth-first order, heaviest edges first, so that connected items are adjacent. */
function orderDepthFirst(edges: Edge[]): number[] {
  const visited = new Set<number>();
  const visitNode = (item: number) => {
    if (visited.has(item)) return;
    visited.add(item);
    edges.filter(({ endpoints }) => endpoints.includes(item)).forEach(({ endpoints }) => endpoints.forEach(visitNode));
  };
  edges.forEach(({ endpoints }) => endpoints.forEach(visitNode));
  return [...visited];
}

function renderNode(name: string, x: number, y: number, side: number, labelWidth: number): SVGElement {
  const allLines = wrapText(name, Math.floor(labelWidth / CHAR_WIDTH));
  // Elide the middle, because product variants differ in their first or last words.
  const lines = allLines.length > 3 ? [allLines[0], `${allLines[1]} …`, allLines.at(-1)!] : allLines;
  const spans = lines.map((line, index) =>
    createSvgElement("tspan", { x: x + 11 * side, y: y + 10 + 12 * index - 6 * lines.length }, line),
  );
  return createSvgElement(
    "g",
    { "aria-label": name },
    createSvgElement("title", {}, name),
    createSvgElement("rect", {
      x: side < 0 ? x - labelWidth - 11 : x - 8,
      y: y - 12,
      width: labelWidth + 19,
      height: 24,
      fill: "transparent",
    }),
    createSvgElement("circle", { cx: x, cy: y, r: 6 }),
    createSvgElement("text", { "text-anchor": side < 0 ? "end" : "start" }, ...spans),
  );
}

/** Renders the links of `rows`. Activating a node calls `onSelect` with its item's name. */
export function renderNetwork(
  container: HTMLElement,
  { names: itemNames, isSequential }: Result,
  rows: Row[],
  onSelect: (name: string) => void,
  selectedName?: string,
): void {
  const edges = selectTopEdges(rows);
  if (edges.length === 0) return container.replaceChildren(createHint("There are no links to draw."));
  const items = orderDepthFirst(edges);
  const width = container.clientWidth;
  const maxNameLength = Math.max(...items.map((item) => itemNames[item].length + 1));
  const labelWidth = Math.max(2 * CHAR_WIDTH, Math.min(maxNameLength * CHAR_WIDTH, 0.33 * width));
  const [centerX, radius] = [width / 2, Math.min(width / 2 - labelWidth - 12, HEIGHT / 2)];

  // The first half of the items runs down the right arc, and the second half runs up the left arc.
  const rightArcCount = Math.ceil(items.length / 2);
  const computePosition = (item: number) => {
    const index = items.indexOf(item);
    const [side, arcFraction] =
      index < rightArcCount
        ? [1, (index + 0.5) / rightArcCount]
        : [-1, (items.length - index - 0.5) / (items.length - rightArcCount)];
    return {
      side,
      x: centerX + side * radius * Math.sqrt(1 - 0.9 * (2 * arcFraction - 1) ** 2),
      y: arcFraction * HEIGHT,
    };
  };
  const curves = edges.map(({ endpoints, weight }) => {
    const [start, end] = endpoints.map(computePosition);
    const curvature = Math.min(1, 0.15 + Math.hypot(start.x - end.x, start.y - end.y) / HEIGHT);
    const interpolate = (origin: number, destination: number) => origin + curvature * (destination - origin);
    const pathData = `M${start.x},${start.y}Q${interpolate((start.x + end.x) / 2, centerX)},${interpolate((start.y + end.y) / 2, HEIGHT / 2)} ${end.x},${end.y}`;
    const marker = isSequential ? { "marker-end": "url(#arrow)" } : undefined;
    const strokeWidth = 0.75 + (3.5 * weight) / edges[0].weight;
    return createSvgElement("path", { d: pathData, "stroke-width": strokeWidth, ...marker });
  });
  const highlightEdges = (item: number) =>
    curves.forEach((curve, index) => curve.classList.toggle("near", edges[index].endpoints.includes(item)));
  const nodes = items.map((item) => {
    const { x, y, side } = computePosition(item);
    const element = renderNode(itemNames[item], x, y, side, labelWidth);
    element.ariaPressed = String(itemNames[item] === selectedName);
    element.dataset.item = String(item);
    bindActivation(element, () => {
      onSelect(itemNames[item]);
      container.querySelector<SVGElement>(`[data-item="${item}"]`)?.focus();
    });
    element.onmouseenter = element.onfocus = () => highlightEdges(item);
    element.onmouseleave = element.onblur = () => highlightEdges(-1);
    return element;
  });
  const arrow = createSvgElement(
    "marker",
    {
      id: "arrow",
      markerUnits: "userSpaceOnUse",
      markerWidth: 12,
      markerHeight: 12,
      refX: 17,
      refY: 6,
      orient: "auto",
    },
    createSvgElement("polygon", { points: "0,0 12,6 0,12" }),
  );
  const attributes = { viewBox: `0 0 ${width} ${HEIGHT}`, role: "group", "aria-label": "Network of items" };
  const chart = createSvgElement("svg", { class: "chart network", ...attributes }, arrow, ...curves, ...nodes);
  container.replaceChildren(chart, createSaveButton("network", chart));
}
