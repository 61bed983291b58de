// @ts-check
// The frame of a chart over time: its axes, and a cursor that the pointer or the arrow keys move.
// Positions are in per cent, so a chart fits any width without being measured.

import { html, svg } from "./dom.js";
import { clock, shortNumber, weekday } from "./format.js";
import { percent } from "./parts.js";

/** @import { Child } from "./dom.js" */
/** @import { View } from "./types.js" */

const TICK_GAPS = [600, 900, 1800, 3600, 2 * 3600, 3 * 3600, 6 * 3600, 86400];
const MAX_TICKS = 8;

/**
 * @typedef {object} Chart
 * @property {string} id
 * @property {string} label
 * @property {number} from
 * @property {number} to
 * @property {number} top The value at its upper edge.
 * @property {number} steps How many places the cursor has, evenly spread.
 * @property {number} home Where the cursor starts.
 * @property {(step: number) => string} describe
 * @property {Child} caption What is said above it while there is no cursor.
 * @property {Child[]} marks
 */

/** @type {(view: View, chart: Chart) => Element} */
export function chart({ cursor }, { id, label, from, to, top, steps, home, describe, caption, marks }) {
  const step = cursor?.chart === id ? Math.min(cursor.step, steps - 1) : null;
  const levels = [0, 0.5, 1].flatMap((level) => {
    const y = percent(1 - level, 1);
    return [
      svg("line", { class: level ? "grid" : "axis", x1: 0, x2: "100%", y1: y, y2: y }),
      svg("text", { class: "level", x: -8, y }, shortNumber(top * level)),
    ];
  });
  const times = ticks(from, to).map(([at, text], place) =>
    svg("text", { class: place % 2 ? "time minor" : "time", x: percent(at - from, to - from), y: "100%", dy: 18 }, text));
  const x = percent((step ?? 0) + 0.5, steps);
  const slider = {
    class: "plot", tabindex: 0, role: "slider", "data-chart": id, "aria-label": label,
    "aria-valuemin": 0, "aria-valuemax": steps - 1, "aria-valuenow": step ?? home, "aria-valuetext": describe(step ?? home),
  };
  return html("div", { class: "chart" },
    html("p", { class: step === null ? "readout" : "readout active" }, step === null ? caption : describe(step)),
    html("div", slider,
      svg("svg", { "aria-hidden": "true" },
        svg("g", {}, ...levels), svg("g", {}, ...times), svg("g", {}, ...marks),
        step !== null && svg("line", { class: "cursor", x1: x, x2: x, y1: 0, y2: "100%" }))));
}

/**
 * Round times in the browser's zone, with their labels.
 * @type {(from: number, to: number) => [number, string][]}
 */
function ticks(from, to) {
  const gap = TICK_GAPS.find((gap) => (to - from) / gap <= MAX_TICKS) ?? 86400;
  const zone = -60 * new Date(to * 1000).getTimezoneOffset();
  const margin = (to - from) / 30;
  /** @type {[number, string][]} */
  const found = [];
  for (let at = Math.ceil((from + margin + zone) / gap) * gap - zone; at < to - margin; at += gap) {
    // Noon, since the clocks may have changed by an hour within the week.
    found.push([at, gap === 86400 ? weekday(at + 43200) : clock(at)]);
  }
  return found;
}

/**
 * The step that a pointer or a key leads to, or `null` for an event that is not the chart's.
 * @type {(plot: Element, event: PointerEvent | KeyboardEvent) => number | null}
 */
export function stepFor(plot, event) {
  const [last, present] = [Number(plot.getAttribute("aria-valuemax")), Number(plot.getAttribute("aria-valuenow"))];
  /** @type {(step: number | undefined) => number | null} */
  const within = (step) => (step === undefined ? null : Math.min(Math.max(step, 0), last));
  if (event instanceof PointerEvent) {
    const { left, width } = plot.getBoundingClientRect();
    return within(Math.floor(((event.clientX - left) / width) * (last + 1)));
  }
  if (event.altKey || event.ctrlKey || event.metaKey) return null;
  return within({ ArrowLeft: present - 1, ArrowRight: present + 1, Home: 0, End: last }[event.key]);
}
