// @ts-check
// The page as a whole: the sentence at its top, the order of its panels, and what it says when it has no data.

import { budgets, isOwnerTold, isSpent, ownerOf, titleOf } from "./budgets.js";
import { html } from "./dom.js";
import { countdown, duration, period, share } from "./format.js";
import { ceilings, identities, waiting } from "./limits.js";
import { name } from "./parts.js";
import { spenders, spentAgainstSaved, totals } from "./spending.js";

/** @import { Child } from "./dom.js" */
/** @import { Budget, Report, View } from "./types.js" */

/** @type {(view: View) => Child[]} */
export function page(view) {
  const { report } = view;
  if (!report.store_in_reach) return [storeOutOfReach(report)];
  const { by, pool } = report;
  const hasData = report.history.length || report.totals.requests || report.waiting.length || report.pause;
  if (!hasData) return [firstSteps(report), pool ? identities(view, pool) : null];
  return [
    summary(view),
    totals(view),
    budgets(view),
    html("div", { class: "columns uneven" }, spentAgainstSaved(view), waiting(view)),
    html("div", { class: "columns" },
      spenders(view, "callers", pool ? "Members" : "Callers", pool ? "Member" : "Caller", by.caller),
      spenders(view, "endpoints", "Endpoints", "Endpoint", by.endpoint),
      pool ? identities(view, pool) : spenders(view, "repositories", "Repositories", "Repository", by.repository ?? []),
      ceilings(view)),
    html("footer", {}, "From the store ", html("code", {}, name(report.store)), ". This page sends nothing to GitHub."),
  ];
}

/** @type {(view: View) => Element} */
function summary(view) {
  const [tone, headline] = outlook(view);
  const { by, totals, since_seconds: since } = view.report;
  const [most, all] = [by.caller[0], totals.spent + totals.outside];
  const within = ` of the quota used in the last ${period(since)}.`;
  const who =
    !most?.spent ? [`No quota was spent in the last ${period(since)}.`]
    : most.outside ? [`Tools outside ghpace spent ${share(most.spent, all)}${within}`]
    : [html("b", {}, name(most.name)), ` spent ${share(most.spent, all)}${within}`];
  return html("section", { id: "summary", class: tone, "aria-label": "Summary" }, html("h2", {}, headline), html("p", {}, ...who));
}

/**
 * The most pressing thing that there is to say.
 * @type {(view: View) => [tone: string, headline: string]}
 */
export function outlook({ report, age }) {
  const { pause, history, waiting } = report;
  /** @type {(budget: Budget) => string} */
  const named = (budget) => `The ${titleOf(budget)} budget${isOwnerTold(report) ? ` (${ownerOf(budget)})` : ""}`;
  if (pause) return ["bad", `Paused by a secondary rate limit, for another ${countdown(pause.seconds - age)}`];
  const spent = history.find(isSpent);
  if (spent) return ["bad", `${named(spent)} is spent, and resets in ${countdown((spent.reset_seconds ?? 0) - age)}`];
  const soonest = Math.min(...history.map((budget) => budget.runs_out_seconds ?? Infinity));
  const first = history.find((budget) => budget.runs_out_seconds === soonest);
  if (first) {
    const early = duration((first.reset_seconds ?? soonest) - soonest);
    return ["warn", `${named(first)} runs out in ${duration(soonest - age)}, ${early} before its reset`];
  }
  const held = waiting.find(({ kind }) => kind !== "pacing" && kind !== "queue");
  if (held) return ["warn", `Requests are waiting: ${held.reason}`];
  return ["good", history.length ? "Every budget lasts until its reset" : "GitHub has reported no budget"];
}

/** @type {(title: string, ...content: Child[]) => Element} */
const notice = (title, ...content) => html("section", { class: "card notice" }, html("h2", {}, title), ...content);

/** @type {(...steps: [purpose: string, command: string][]) => Element} */
const commands = (...steps) =>
  html("dl", {}, ...steps.flatMap(([purpose, command]) => [html("dt", {}, purpose), html("dd", {}, html("code", {}, command))]));

/** @type {(report: Report) => Element} */
function firstSteps({ pool, api, store }) {
  return notice("No requests yet",
    html("p", {}, "This page fills in by itself once something goes through ghpace."),
    pool
      ? commands(["Join this relay", `ghpace login ${location.origin}`], ["Read a public repository through it", "ghpace api repos/OWNER/REPO"])
      : commands(
        ["Send every gh on this account through ghpace", "ghpace shim install"],
        ["Or one script", "ghpace exec -- ./sync.sh"],
        ["Read the budgets now, for free", "ghpace api rate_limit"]),
    html("p", { class: "quiet" }, "Expected some? This page shows requests to ", html("code", {}, api), " that used the store ",
      html("code", {}, name(store)), ". Work under ", html("code", {}, "--sandbox"), " leaves nothing in it."));
}

/** @type {(report: Report) => Element} */
const storeOutOfReach = ({ store }) =>
  notice("The store is out of reach",
    html("p", {}, "The counts are in ", html("code", {}, name(store)), ", which does not answer. This page comes back by itself when it does."));

/** @type {(isTeam: boolean) => Element} */
export const refused = (isTeam) =>
  isTeam
    ? notice("This page is for the team's members",
      commands(["Join the relay, if you have not", `ghpace login ${location.origin}`], ["Print your own link to this page", "ghpace dashboard --team"]))
    : notice("This page is for the user who started ghpace",
      html("p", {}, "If that is you, open the whole link that ghpace printed when it started. Its key changes at each start."),
      commands(["Or see your own account's quota", "ghpace dashboard"]));
