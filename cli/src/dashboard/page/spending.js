// @ts-check
// What was spent and saved: in all, over time, and by whom.

import { chart } from "./chart.js";
import { html, svg } from "./dom.js";
import { counted, duration, moment, number, period, share } from "./format.js";
import { bar, name, nothing, panel, percent, shortened, table } from "./parts.js";

/** @import { Child } from "./dom.js" */
/** @import { Row, View } from "./types.js" */

const MAX_BARS = 72;
const USUAL_ROWS = 6;
/** From the bottom of a bar to its top. */
const KINDS = /** @type {const} */ (["spent", "outside", "saved"]);

/** @type {(view: View) => Element} */
export function totals({ report: { totals, since_seconds: since } }) {
  /** @type {(kind: string, title: string, value: string, note: string) => Element} */
  const figure = (kind, title, value, note) =>
    html("div", { class: kind }, html("dt", {}, title), html("dd", {}, html("strong", {}, value), html("small", {}, note)));
  const { spent, saved, outside, requests, refusals } = totals;
  return html("section", { id: "totals", class: "card", "aria-label": `In the last ${period(since)}` },
    html("dl", {},
      figure("key spent", "Spent", number(spent), `in ${counted(requests, "request")}`),
      figure("key saved", "Saved", number(saved), `${share(saved, spent + saved)} of the full cost`),
      figure("key outside", "Outside ghpace", number(outside), "spent by other tools"),
      figure("", "Waited", duration(totals.waited_seconds), counted(refusals, "refusal"))));
}

/** @type {(view: View) => Element} */
export function spentAgainstSaved(view) {
  const { series, step_seconds: step, since_seconds: since } = view.report;
  const each = Math.ceil((series.length - 1) / MAX_BARS) || 1;
  const width = each * step;
  /** @type {Map<number, {at: number, spent: number, outside: number, saved: number}>} */
  const sums = new Map();
  for (const counts of series) {
    const at = counts.at - (counts.at % width);
    const sum = sums.get(at) ?? { at, spent: 0, outside: 0, saved: 0 };
    for (const kind of KINDS) sum[kind] += counts[kind];
    sums.set(at, sum);
  }
  const bars = [...sums.values()];
  const top = roundUp(Math.max(2, ...bars.map((it) => it.spent + it.outside + it.saved)));
  const marks = bars.flatMap((amounts, place) => {
    let below = 0;
    return KINDS.map((kind) => {
      below += amounts[kind];
      const across = { x: percent(place + 0.14, bars.length), width: percent(0.72, bars.length) };
      return svg("rect", { class: kind, ...across, y: percent(top - below, top), height: percent(amounts[kind], top) });
    });
  });
  /** @type {(place: number) => string} */
  const describe = (place) => {
    const it = bars[place];
    return it ? `${moment(it.at, since)}: ${number(it.spent)} spent, ${number(it.saved)} saved, ${number(it.outside)} outside` : "";
  };
  const from = bars[0]?.at ?? 0;
  const legend = html("span", { class: "legend" },
    html("span", { class: "key spent" }, "Spent"),
    html("span", { class: "key saved" }, "Saved"),
    html("span", { class: "key outside" }, "Outside ghpace"));
  return panel("spending", "Spent against saved", legend, chart(view, {
    id: "spending", label: "Quota spent and saved, over time", caption: `Quota in each ${period(width)}`,
    from, to: from + bars.length * width, top, marks, describe, steps: bars.length, home: bars.length - 1,
  }));
}

/**
 * The next round number whose half is whole.
 * @type {(value: number) => number}
 */
function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  const round = [1, 1.2, 1.6, 2, 3, 4, 5, 6, 8].map((factor) => factor * unit);
  return round.find((it) => it >= value && it % 2 === 0) ?? 10 * unit;
}

/** @type {(view: View, list: string, title: string, column: string, rows: Row[]) => Element} */
export function spenders(view, list, title, column, rows) {
  const last = `last ${period(view.report.since_seconds)}`;
  if (!rows.length) return panel(list, title, last, nothing(`No requests in the ${last}.`));
  const [shown, more] = shortened(view, list, rows, USUAL_ROWS);
  const full = Math.max(...shown.map((row) => row.spent + (row.saved ?? 0)));
  /** @type {(value: number | undefined, format?: (value: number) => string) => Child} */
  const cell = (value, format = number) => (value ? format(value) : html("span", { class: "zero" }, "–"));
  const cells = shown.map((row) => {
    const { requests = 0, refusals = 0, saved = 0, spent } = row;
    const waited = Math.round(row.waited_seconds ?? 0);
    // On a narrow screen, this takes the place of three columns.
    const rest = [requests && counted(requests, "request"), waited && `waited ${duration(waited)}`, refusals && `${number(refusals)}\u00a0refused`];
    const label = html("div", { class: row.outside ? "spender aggregate" : "spender" },
      name(row.name),
      bar(full, [row.outside ? "outside" : "spent", spent], ["saved", saved]),
      html("small", { class: "narrow" }, rest.filter(Boolean).join(" · ")));
    return [label, cell(spent), cell(saved), cell(requests), cell(waited, duration), cell(refusals)];
  });
  return panel(list, title, last,
    table([[column, ""], ["Spent", "number main"], ["Saved", "number"], ["Requests", "number wide"], ["Waited", "number wide"], ["Refused", "number wide"]], cells),
    more);
}
