// Exports a chart as a standalone SVG file with inlined styles.

import { createButton, saveFile } from "../dom";

const INLINED_PROPERTIES = [
  "fill",
  "fill-opacity",
  "stroke",
  "stroke-width",
  "stroke-dasharray",
  "opacity",
  "font-weight",
  "font-size",
  "font-family",
];

function serializeSvg(chart: SVGElement): string {
  const copy = chart.cloneNode(true) as SVGElement;
  const originals = chart.querySelectorAll("*");
  copy.querySelectorAll("*").forEach((element, index) => {
    const style = getComputedStyle(originals[index]);
    for (const name of INLINED_PROPERTIES) element.setAttribute(name, style.getPropertyValue(name));
  });
  copy.style.background = getComputedStyle(document.body).getPropertyValue("--paper");
  return new XMLSerializer().serializeToString(copy);
}

export function createSaveButton(name: string, chart: SVGElement): HTMLElement {
  const saveChart = () => saveFile(`${name}.svg`, new Blob([serializeSvg(chart)], { type: "image/svg+xml" }));
  return createButton("Save as SVG", saveChart, { class: "save on-screen", "aria-label": `Save the ${name} as SVG` });
}
