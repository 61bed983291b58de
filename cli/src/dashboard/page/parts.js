// @ts-check
// The small pieces that several panels share.

import { html, svg } from "./dom.js";

/** @import { Child } from "./dom.js" */
/** @import { View } from "./types.js" */

/** @type {(id: string, title: string, aside: Child, ...content: Child[]) => Element} */
export const panel = (id, title, aside, ...content) =>
  html("section", { id, class: "card", "aria-label": title },
    html("div", { class: "heading" }, html("h2", {}, title), html("div", { class: "aside" }, aside)),
    ...content);

/**
 * A name that someone else chose. Right-to-left characters in it cannot reorder the words around it,
 * and a long path breaks at its slashes.
 * @type {(text: string) => Element}
 */
export const name = (text) => html("bdi", {}, ...text.split(/(?<=\S\/)/).flatMap((part) => [part, html("wbr")]));

/** @type {(text: string) => Element} */
export const nothing = (text) => html("p", { class: "nothing" }, text);

/** @type {(tone: string, text: string) => Element} */
export const badge = (tone, text) => html("span", { class: `badge ${tone}` }, text);

/** @type {(part: number, of: number) => string} */
export const percent = (part, of) => `${(100 * Math.min(Math.max(part / (of || 1), 0), 1)).toFixed(2)}%`;

/**
 * Amounts from left to right, each with its class, on a scale of `full`.
 * @type {(full: number, ...amounts: [string, number][]) => Element}
 */
export function bar(full, ...amounts) {
  let before = 0;
  const parts = amounts.map(([kind, amount]) => {
    before += amount;
    return svg("rect", { class: kind, x: percent(before - amount, full), width: percent(amount, full), height: "100%" });
  });
  return svg("svg", { class: "bar", "aria-hidden": "true" }, ...parts);
}

/** @type {(columns: [title: string, kind: string][], rows: Child[][]) => Element} */
export function table(columns, rows) {
  /** @type {(content: Child, place: number) => Element} */
  const cell = (content, place) =>
    place ? html("td", { class: columns[place]?.[1] ?? "" }, content) : html("th", { scope: "row" }, content);
  return html("table", {},
    html("thead", {}, html("tr", {}, ...columns.map(([title, kind]) => html("th", { scope: "col", class: kind }, title)))),
    html("tbody", {}, ...rows.map((row) => html("tr", {}, ...row.map(cell)))));
}

/**
 * The first `usual` items, or all if the user asked, and the button that asks.
 * @type {<Item>(view: View, list: string, items: Item[], usual: number) => [Item[], Child]}
 */
export function shortened(view, list, items, usual) {
  if (items.length <= usual) return [items, null];
  const isExpanded = view.expanded.has(list);
  const attributes = { type: "button", class: "more", "data-list": list, "aria-expanded": String(isExpanded) };
  const button = html("button", attributes, isExpanded ? `Show fewer ${list}` : `Show all ${items.length} ${list}`);
  return [isExpanded ? items : items.slice(0, usual), button];
}
