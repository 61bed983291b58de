// @ts-check
// Fetching the data, and following the user.

import { stepFor } from "./chart.js";
import { html, show } from "./dom.js";
import { clock } from "./format.js";
import { outlook, page, refused } from "./view.js";

/** @import { Report, View } from "./types.js" */

const POLL_MILLISECONDS = 2000;
const TIMEOUT_MILLISECONDS = 15000;

/** @type {(id: string) => HTMLElement} */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const [main, range, live] = [element("view"), element("range"), element("live")];
const choices = [...range.querySelectorAll("input")];

/** @type {{report: Report, came: number} | null} */
let latest = null;
/** @type {View["cursor"]} */
let cursor = null;
/** @type {Set<string>} */
const expanded = new Set();
/** @type {AbortController | null} */
let request = null;
/** When the user stopped the updates. @type {number | null} */
let stopped = null;

function draw() {
  if (!latest) return;
  const { report, came } = latest;
  const view = { report, cursor, expanded, age: Math.max(0, Math.round(((stopped ?? Date.now()) - came) / 1000)) };
  show(main, ...page(view));
  show(element("host"), new URL(report.api).host, report.identity && `, as ${report.identity}`);
  const [tone, headline] = outlook(view);
  document.title = tone === "good" ? "ghpace" : `${headline} · ghpace`;
}

/** @type {(message: string | null) => void} */
function warn(message) {
  const asOf = latest ? ` This is how things stood at ${clock(latest.came / 1000)}.` : "";
  show(element("trouble"), message && html("p", {}, `${message}${asOf} Trying again.`));
  document.body.classList.toggle("stale", message !== null);
}

/** Fetches and shows the data, in place of any fetch that is under way. */
async function refresh() {
  request?.abort();
  const own = (request = new AbortController());
  const timeout = setTimeout(() => own.abort(), TIMEOUT_MILLISECONDS);
  // The key is in the fragment, which a browser sends to no server and no log.
  const key = /^#key=(\w+)$/.exec(location.hash)?.[1];
  const since = choices.find((choice) => choice.checked)?.value;
  const answer = await fetch(`/_ghpace/dashboard/data?since=${since}`, { headers: key ? { Authorization: `Bearer ${key}` } : {}, signal: own.signal })
    .then(async (response) => ({ response, body: await response.json() }))
    .catch(() => null);
  clearTimeout(timeout);
  if (request !== own) return;
  request = null;

  if (!answer) return warn("ghpace does not answer: is it still running?");
  const { response, body } = answer;
  if (!response.ok && response.status !== 401) return warn(`${body.message}.`);
  latest = response.ok ? { report: body, came: Date.now() } : null;
  range.hidden = live.hidden = !latest;
  warn(null);
  if (latest) return draw();
  // Of the two kinds of relay, only a team's gives a reason in this header.
  show(main, refused(response.headers.has("ghpace-refusal")));
  show(element("host"));
  document.title = "ghpace";
}

/** @type {(event: Event, selector: string) => Element | null} */
const targetOf = (event, selector) => (event.target instanceof Element ? event.target.closest(selector) : null);

/** @type {(event: PointerEvent | KeyboardEvent) => void} */
function moveCursor(event) {
  const plot = targetOf(event, "[data-chart]");
  const step = plot && stepFor(plot, event);
  if (!plot || step === null) return;
  if (event instanceof KeyboardEvent) event.preventDefault();
  const chart = plot.getAttribute("data-chart") ?? "";
  if (cursor?.chart === chart && cursor.step === step) return;
  cursor = { chart, step };
  draw();
}

/** @type {(event: PointerEvent | FocusEvent) => void} */
function hideCursor(event) {
  // A finger leaves as soon as it is lifted, and could then never read what it touched.
  if (!cursor || (event instanceof PointerEvent && event.pointerType === "touch")) return;
  cursor = null;
  // Not at once: this event also comes in the middle of a drawing that removes the chart.
  requestAnimationFrame(draw);
}

main.addEventListener("keydown", moveCursor);
main.addEventListener("pointerdown", moveCursor);
main.addEventListener("pointermove", moveCursor);
main.addEventListener("pointerout", hideCursor);
main.addEventListener("focusout", hideCursor);
main.addEventListener("click", (event) => {
  const list = targetOf(event, "[data-list]")?.getAttribute("data-list");
  if (!list) return;
  if (!expanded.delete(list)) expanded.add(list);
  draw();
});
range.addEventListener("change", () => {
  history.replaceState(null, "", `?since=${choices.find((choice) => choice.checked)?.value}${location.hash}`);
  refresh();
});
live.addEventListener("click", () => {
  stopped = stopped === null ? Date.now() : null;
  live.setAttribute("aria-pressed", String(stopped === null));
  live.textContent = stopped === null ? "Live" : "Stopped";
  poll();
});
window.addEventListener("hashchange", refresh);
document.addEventListener("visibilitychange", poll);

function poll() {
  if (!request && stopped === null && !document.hidden) refresh();
}

const asked = new URLSearchParams(location.search).get("since");
for (const choice of choices) if (choice.value === asked) choice.checked = true;
refresh();
setInterval(poll, POLL_MILLISECONDS);
setInterval(() => document.hidden || draw(), 1000);
