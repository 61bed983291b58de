// @ts-check
// Each budget over time, with its reset and its forecast.

import { chart } from "./chart.js";
import { html, svg } from "./dom.js";
import { clock, countdown, duration, moment, number } from "./format.js";
import { badge, name, percent, shortened } from "./parts.js";

/** @import { Budget, Report, View } from "./types.js" */
/** @typedef {[at: number, remaining: number][]} Line */

const TITLES = new Map([["core", "REST"], ["graphql", "GraphQL"], ["search", "Search"], ["code_search", "Code search"]]);
const USUAL_CHARTS = 4;
const CURSOR_STEPS = 90;

/** @type {(budget: Budget) => string} */
export const titleOf = ({ resource }) => TITLES.get(resource) ?? resource;

/** @type {(budget: Budget) => string} */
export const ownerOf = ({ identity, credential }) =>
  identity ?? (credential === "anonymous" ? "no token" : `token ${credential}`);

/**
 * Whose a budget is goes without saying if there is one token.
 * @type {(report: Report) => boolean}
 */
export const isOwnerTold = ({ history }) =>
  history.some((it) => it.identity !== null || it.credential === "anonymous" || it.credential !== history[0]?.credential);

/** @type {(budget: Budget) => boolean} */
export const isSpent = (budget) => budget.reset_seconds !== null && (budget.remaining === 0 || budget.runs_out_seconds === 0);

/** @type {(view: View) => Element | null} */
export function budgets(view) {
  const { history } = view.report;
  if (!history.length) return null;
  /** @type {(budget: Budget) => number} */
  const urgency = (budget) =>
    isSpent(budget) || budget.runs_out_seconds !== null ? 2 : Number(budget.points.some((it) => it.remaining < it.limit));
  // Which are shown depends on how they stand, but their order does not, so they keep their places.
  /** @type {(budget: Budget) => string} */
  const place = (budget) => `${[...TITLES.keys(), budget.resource].indexOf(budget.resource)} ${idOf(budget)}`;
  /** @type {(one: Budget, other: Budget) => number} */
  const byPlace = (one, other) => place(one).localeCompare(place(other));
  const ranked = history.toSorted((one, other) => urgency(other) - urgency(one) || byPlace(one, other));
  const usual = Math.min(ranked.filter(urgency).length || 2, USUAL_CHARTS);
  const [shown, more] = shortened(view, "budgets", ranked, usual);
  const ordered = [...shown.slice(0, usual).sort(byPlace), ...shown.slice(usual)];
  const lastReset = Math.max(0, ...shown.map((budget) => budget.reset_seconds ?? 0));
  const { now, since_seconds: since } = view.report;
  const to = now + Math.min(lastReset, since) + since / 16;
  return html("section", { id: "budgets", "aria-label": "Budgets" },
    html("div", { class: "cards" }, ...ordered.map((budget) => card(view, budget, to))),
    more);
}

/** @type {(budget: Budget) => string} */
const idOf = (budget) => `${budget.resource} ${budget.identity ?? ""} ${budget.credential}`;

/** @type {(view: View, budget: Budget, to: number) => Element} */
function card(view, budget, to) {
  const { reset_seconds: reset, runs_out_seconds: runsOut } = budget;
  const [tone, outlook] =
    isSpent(budget) ? ["bad", "Spent"]
    : runsOut !== null ? ["warn", `Runs out in ${duration(runsOut - view.age)}`]
    : reset !== null ? ["good", "Lasts until the reset"]
    : ["plain", "Full"];
  return html("article", { class: `card budget ${tone}` },
    html("div", { class: "heading" },
      html("h2", {}, titleOf(budget), " ", isOwnerTold(view.report) && html("small", {}, name(ownerOf(budget)))),
      badge(tone, outlook)),
    html("div", { class: "figures" },
      html("p", {}, html("strong", {}, number(budget.remaining)), ` of ${number(budget.limit)} left`),
      reset !== null && html("p", {}, "resets in ", html("b", { role: "timer" }, countdown(reset - view.age)))),
    overTime(view, budget, to));
}

/** @type {(view: View, budget: Budget, to: number) => Element} */
function overTime(view, budget, to) {
  const { now, since_seconds: since } = view.report;
  const from = now - since;
  const top = Math.max(1, budget.limit, ...budget.points.map((point) => point.limit));
  const [past, future] = [pastOf(view.report, budget), forecastOf(now, budget, to)];
  const reset = now + (budget.reset_seconds ?? Infinity);
  /** @type {(at: number) => string} */
  const x = (at) => percent(at - from, to - from);
  /** @type {(remaining: number) => string} */
  const y = (remaining) => percent(top - remaining, top);
  /** @type {(line: Line) => string} */
  const points = (line) => line.map(([at, left]) => `${((at - from) / (to - from)).toFixed(4)},${(1 - left / top).toFixed(4)}`).join(" ");
  const runsOut = budget.runs_out_seconds && now + budget.runs_out_seconds;
  const marks = [
    svg("rect", { class: "future", x: x(now), width: percent(to - now, to - from), height: "100%" }),
    svg("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none" },
      svg("polygon", { class: "area", points: points([[past[0]?.[0] ?? now, 0], ...past, [now, 0]]) }),
      svg("polyline", { class: "past", points: points(past) }),
      svg("polyline", { class: "forecast", points: points(future) })),
    reset < to && svg("line", { class: "reset", x1: x(reset), x2: x(reset), y1: -4, y2: "100%" }),
    reset < to && svg("text", { class: "reset", x: x(reset), dx: 10, y: -7 }, `reset ${clock(reset)}`),
    svg("circle", { class: "now", cx: x(now), cy: y(budget.remaining), r: 4 }),
    !!runsOut && runsOut < to && svg("circle", { class: "runs-out", cx: x(runsOut), cy: "100%", r: 4 }),
  ];
  /** @type {(step: number) => string} */
  const describe = (step) => {
    const at = from + ((step + 0.5) / CURSOR_STEPS) * (to - from);
    const left = valueAt([...past, ...future], at);
    const said =
      left !== null ? `about ${number(left)} left${at > now ? ", at this rate" : ""}`
      : at > now ? "after the reset"
      : "no reading";
    return `${moment(at, since)}: ${said}`;
  };
  const rate = budget.rate_per_hour;
  return chart(view, {
    id: idOf(budget), label: `${titleOf(budget)} budget of ${ownerOf(budget)}, over time`,
    from, to, top, marks, describe, steps: CURSOR_STEPS, home: Math.floor((CURSOR_STEPS * since) / (to - from)),
    caption:
      isByHour(view.report) ? "The lowest in each hour"
      : !rate ? "Nothing spent lately"
      : isSpent(budget) ? `It went at ${number(rate)} an hour`
      : `Going at ${number(rate)} an hour; dashed is the forecast`,
  });
}

/** @type {(report: Report) => boolean} */
const isByHour = (report) => report.step_seconds >= 3600;

/**
 * Between readings a budget stays level until its reset, and is then full. Over days, a line that
 * rose at every reset would fill the chart, so there it joins the lowest readings of adjacent hours.
 * @type {(report: Report, budget: Budget) => Line}
 */
function pastOf(report, budget) {
  const { now, since_seconds: since, step_seconds: step } = report;
  /** @type {Line} */
  const line = [];
  /** @type {(at: number, remaining: number) => void} */
  const extend = (at, remaining) => {
    line.push([Math.min(Math.max(at, line.at(-1)?.[0] ?? now - since), now), remaining]);
  };
  const latest = { at: now, remaining: budget.remaining, limit: budget.limit, reset_at: Infinity };
  /** @type {typeof latest | undefined} */
  let last;
  for (const point of [...budget.points, latest]) {
    const at = Math.min(point.at + step, point.reset_at, now);
    const before = isByHour(report) && last && point.at - last.at <= step ? undefined : last;
    if (before && before.reset_at <= at && point.reset_at > before.reset_at) {
      extend(before.reset_at, before.remaining);
      extend(before.reset_at, before.limit);
      extend(point.at, before.limit);
    } else if (before) {
      extend(point.at, before.remaining);
    }
    extend(at, point.remaining);
    last = point;
  }
  return line;
}

/** @type {(now: number, budget: Budget, to: number) => Line} */
function forecastOf(now, { remaining, limit, reset_seconds: reset, runs_out_seconds: runsOut, rate_per_hour: rate }, to) {
  if (reset === null) return [[now, remaining], [to, remaining]];
  const left = runsOut === null ? Math.max(0, remaining - (rate * reset) / 3600) : 0;
  /** @type {Line} */
  const line = [[now, remaining], [now + (runsOut ?? reset), left], [now + reset, left], [now + reset, limit]];
  const edge = valueAt(line, to);
  return edge === null ? line : [...line.filter(([at]) => at < to), [to, edge]];
}

/** @type {(line: Line, at: number) => number | null} */
function valueAt(line, at) {
  const place = line.findIndex(([time]) => time > at);
  const [before, after] = [line[place - 1], line[place]];
  if (!before || !after) return null;
  return before[1] + ((after[1] - before[1]) * (at - before[0])) / (after[0] - before[0]);
}
