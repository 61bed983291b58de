// @ts-check
// What holds requests back: the waits, the ceilings, and a team's identities.

import { html } from "./dom.js";
import { countdown, number, period, size } from "./format.js";
import { badge, bar, name, nothing, panel, shortened, table } from "./parts.js";

/** @import { Child } from "./dom.js" */
/** @import { Ceiling, Identity, View, Wait } from "./types.js" */

const USUAL_WAITS = 4;
const COUNTED = new Map([["writes", "writes"], ["notifying_writes", "notifying writes"], ["endpoint_reads", "reads of one endpoint"]]);

/** @type {(view: View) => Element} */
export function waiting(view) {
  const { waiting, pause, in_flight: inFlight } = view.report;
  /** @type {(tone: string, reason: string, what: Child, seconds: number | null) => Element} */
  const item = (tone, reason, what, seconds) =>
    html("li", { class: tone },
      html("div", {}, html("b", {}, reason), html("small", {}, what)),
      seconds === null ? html("small", {}, "in line") : html("strong", { role: "timer" }, countdown(seconds - view.age)));
  /** @type {(wait: Wait) => string} */
  const described = (wait) =>
    [wait.endpoint ?? (wait.write ? "A write" : "A read"), wait.identity, wait.priority === "low" && "low\u00a0priority"].filter(Boolean).join(" · ");
  /** @type {(wait: Wait) => string} */
  const toneOf = ({ kind }) => (kind === "pacing" || kind === "queue" ? "plain" : kind === "primary" || kind === "secondary" ? "bad" : "warn");
  const items = waiting.map((wait) => item(toneOf(wait), wait.reason, name(described(wait)), wait.seconds));
  if (pause && !waiting.some((wait) => wait.kind === "secondary")) {
    items.unshift(item("bad", "Secondary rate limit", "Any new request would wait", pause.seconds));
  }
  const [shown, more] = shortened(view, "waits", items, USUAL_WAITS);
  return panel("waiting", "Waiting", `${number(inFlight)} in flight`,
    items.length ? html("ul", {}, ...shown) : nothing("Nothing is waiting."),
    more);
}

/** @type {(view: View) => Element} */
export function ceilings({ report }) {
  /** @type {(title: string, used: number, limit: number, text?: string) => Element} */
  const meter = (title, used, limit, text = `${number(used)} of ${number(limit)}`) =>
    html("li", {}, html("span", {}, title), html("b", {}, text), bar(limit, ["spent", used]));
  /** @type {(ceiling: Ceiling, whose?: string) => Element} */
  const learnt = ({ counts, allowed, per_seconds: per }, whose) =>
    html("li", {},
      html("span", {}, `${number(allowed)} ${COUNTED.get(counts) ?? counts} each ${period(per)}`),
      html("small", {}, whose ? name(whose) : null));
  const { writes, notifying_writes: notifying, cache, pool } = report;
  const all = [
    ...report.learnt_ceilings.map((ceiling) => learnt(ceiling)),
    ...(pool ?? []).flatMap((identity) => identity.learnt_ceilings.map((ceiling) => learnt(ceiling, identity.name))),
  ];
  return panel("ceilings", "Ceilings", null,
    html("ul", { class: "meters" },
      // A team's relay never writes.
      !pool && meter("Writes this minute", writes.used, writes.limit),
      !pool && meter("Notifying writes this hour", notifying.used, notifying.limit),
      cache && meter("Cache", cache.bytes, cache.limit, `${size(cache.bytes)} of ${size(cache.limit)}`)),
    html("h3", {}, "Learnt from refusals"),
    all.length
      ? html("ul", { class: "learnt" }, ...all)
      : html("p", { class: "quiet" }, "None. If GitHub refuses work that is within its published limits, ghpace keeps below that from then on."));
}

/** @type {(view: View, pool: Identity[]) => Element} */
export function identities({ age }, pool) {
  const rows = pool.map(({ name: text, alive, remaining, limit, resets_in_seconds: reset, paused_seconds: paused }) => [
    html("div", { class: "spender" }, name(text), bar(limit ?? 1, ["spent", remaining ?? 0])),
    !alive ? badge("bad", "Not accepted")
    : paused ? badge("warn", `Paused ${countdown(paused - age)}`)
    : remaining === 0 ? badge("bad", "Spent")
    : badge("good", "Ready"),
    remaining === null ? "–" : number(remaining),
    reset === null ? "–" : countdown(reset - age),
  ]);
  return panel("identities", "Identities", "the team's pool",
    rows.length
      ? table([["Name", ""], ["State", "number"], ["Left", "number main"], ["Resets in", "number"]], rows)
      : nothing("GitHub has accepted no identity yet. The relay's log says why."));
}
