// The dashboard in headless Chromium, served by the real program. `.ci/dashboard` runs it.
// The page's clock stands still unless a test moves it.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after, afterEach, before, beforeEach, test } from "node:test";

import { budget, busy, team } from "./reports.mjs";

// Unlike `import`, this looks in NODE_PATH.
const { chromium } = createRequire(import.meta.url)("playwright-core");

let browser, context, page, environment, children, faults, origins;

const options = () => ({ env: environment, cwd: environment.HOME });
const run = (...words) => execFileSync(process.env.GHPACE, words, { ...options(), encoding: "utf8", stdio: "pipe" }).trim();

function start(...words) {
  const child = spawn(process.env.GHPACE, words, { ...options(), stdio: ["ignore", "pipe", "ignore"] });
  children.push(child);
  return child;
}

async function serve(...words) {
  const child = start(...words);
  const [url] = await once(createInterface(child.stdout), "line");
  return { url, child };
}

/** Opens the real page with made-up data, which `report` gives for each range. */
async function openWith(report) {
  const seconds = { "1h": 3600, "6h": 21600, "24h": 86400, "7d": 604800 };
  await page.route("**/data?*", (route) => route.fulfill({ json: report(seconds[route.request().url().split("=")[1]]) }));
  await page.goto((await serve("dashboard")).url);
  await page.waitForSelector("main section");
}

const text = async (selector) => (await page.locator(selector).allInnerTexts()).join(" | ").replace(/\s+/g, " ");

/** Lets the page poll until it shows this. The bound only keeps a failure from hanging. */
async function shows(selector, expected) {
  for (let tries = 0; tries < 300 && !expected.test(await text(selector)); tries++) {
    await page.clock.runFor(500);
    await new Promise((resolve) => setTimeout(resolve, 100));
  }
  assert.match(await text(selector), expected);
}

before(async () => {
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  const args = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
  browser = await chromium.launch({ executablePath, args });
});
after(() => browser.close());

beforeEach(async () => {
  [children, faults, origins] = [[], [], new Set()];
  environment = { HOME: mkdtempSync(join(tmpdir(), "ghpace-page-")), GH_TOKEN: "alice.1" };
  environment.GITHUB_API_URL = (await serve("sandbox")).url;
  context = await browser.newContext({ timezoneId: "UTC" });
  page = await context.newPage();
  await page.clock.install({ time: 0 });
  await page.clock.pauseAt(3_600_000);
  page.on("request", (request) => origins.add(new URL(request.url()).origin));
  page.on("pageerror", (error) => faults.push(error.message));
  // Violations of the Content-Security-Policy come here too.
  page.on("console", (message) => /Failed to load resource.*(401|net::)/.test(message.text()) || faults.push(message.text()));
});

afterEach(async () => {
  const [shown, origin] = [await page.content(), new URL(page.url()).origin];
  await context.close();
  for (const child of children) child.kill("SIGKILL");
  rmSync(environment.HOME, { recursive: true, maxRetries: 5 });
  assert.deepEqual(faults, []);
  assert.deepEqual([...origins], [origin]);
  assert.doesNotMatch(shown, /NaN|undefined|Infinity|\bnull\b/);
});

test("it says what to do, fills in by itself, and says when ghpace has gone", async () => {
  const { url, child } = await serve("dashboard");
  await page.goto(url);
  await shows("main", /No requests yet.*ghpace shim install/);

  const caller = `<img src=x onerror="alert(1)"> & 'co'`;
  for (let times = 0; times < 3; times++) run("api", "--caller", caller, "repos/acme/web/pulls");
  await shows("#totals", /Spent 1 in 3 requests Saved 2 66%/);
  assert.equal(await text("#callers tbody tr"), `${caller} 1 2 3 – –`);
  assert.equal(await page.locator("main img").count(), 0);
  assert.match(await text("#endpoints"), /GET \/repos\/\{owner\}\/\{repo\}\/pulls 1 2 3/);
  assert.match(await text("#repositories"), /acme\/web 1 2 3/);
  assert.match(await text(".budget"), /REST Lasts until the reset 4,999 of 5,000 left resets in/);

  child.kill();
  await shows("#trouble", /does not answer/);
  assert.match(await text("#totals"), /Saved 2/);
  await serve("dashboard", "--listen", new URL(url).host);
  await shows("#trouble", /^$/);
});

test("a relay's page shows another process's wait", async () => {
  environment.GITHUB_API_URL = (await serve("sandbox", "--sandbox-refuse-every", "1", "--sandbox-penalty", "10m")).url;
  await page.goto(`${(await serve("serve", "--listen", "0")).url}/_ghpace/dashboard`);
  start("api", "repos/acme/web/pulls");
  await shows("#waiting", /Secondary rate limit GET \/repos\/\{owner\}\/\{repo\}\/pulls \d+m \d\ds/);
  assert.match(await text("#summary"), /Paused by a secondary rate limit/);
  assert.match(await page.title(), /^Paused/);
});

test("a team's page opens by a member's link, until they leave", async () => {
  const arrange = (login) =>
    fetch(`${environment.GITHUB_API_URL}/_sandbox/member`, { method: "POST", body: JSON.stringify({ org: "acme", login, member: true }) });
  await Promise.all(["alice", "bot"].map(arrange));
  writeFileSync(join(environment.HOME, "team.toml"), 'org = "acme"\n[[identity]]\nname = "reader"\ntoken_env = "POOL"\nowners = ["acme"]\n');
  environment.POOL = "bot.1";
  const { url } = await serve("serve", "--team", "team.toml", "--listen", "0", "--store", "memory");
  run("login", url);
  run("api", "repos/acme/web/pulls");

  await page.goto(`${url}/_ghpace/dashboard`);
  await shows("main", /for the team's members.*ghpace dashboard --team/);
  await page.goto(run("dashboard", "--team"));
  await shows("#callers", /Members.*alice/);
  assert.match(await text("#identities"), /reader Ready 4,99\d/);
  assert.match(await text(".budget"), /REST reader/);
  run("logout");
  await shows("main", /for the team's members/);
  assert.doesNotMatch(await page.content(), /alice|reader/);
});

test("a forecast, the learnt ceilings, and countdowns that run between answers", async () => {
  await openWith(busy);
  assert.equal(await text("#summary"),
    "The GraphQL budget runs out in 18 min, 9 min before its reset review-bot spent 50% of the quota used in the last hour.");
  assert.match(await text("#ceilings"), /58 of 70.*Learnt from refusals 58 writes each minute/);
  assert.match(await text("#waiting"), /Pacing writes POST \S+labels · low priority 12s/);
  await page.route("**/data?*", () => {});
  await page.clock.runFor(5000);
  assert.match(await text("#waiting"), /26m 55s.*7s/);
});

test("a chart is level between readings, full after a reset, and goes on as forecast", async () => {
  const report = busy();
  const reading = (minutes, remaining, reset) => ({ at: report.now + 60 * minutes, remaining, limit: 5000, reset_at: report.now + 60 * reset });
  const points = [reading(-50, 3000, -30), reading(-11, 1000, 50)];
  const history = [{ ...report.history[1], remaining: 1000, reset_seconds: 3000, rate_per_hour: 3000, runs_out_seconds: 1200, points }];
  await openWith(() => ({ ...report, history }));
  const plot = page.locator(".budget [role=slider]");
  const { x, y, width } = await plot.boundingBox();
  const at = async (minutes) => {
    await page.mouse.move(x + (width * (60 + minutes)) / (60 + 50 + 60 / 16), y + 10);
    return (await plot.getAttribute("aria-valuetext")).slice("00:00: ".length);
  };
  assert.equal(await at(-55), "no reading");
  assert.equal(await at(-40), "about 3,000 left");
  assert.equal(await at(-20), "about 5,000 left");
  assert.equal(await at(-5), "about 1,000 left");
  assert.match(await at(10), /^about (4[6-9]|5[0-3])\d left, at this rate$/);
  assert.equal(await at(30), "about 0 left, at this rate");
});

test("it works by keyboard, and an update keeps the focus", async () => {
  let inFlight = 0;
  await openWith((since) => ({ ...busy(since), in_flight: inFlight }));
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  await press("Tab", "ArrowRight");
  await shows("#callers .aside", /last 6 hours/);
  assert.match(page.url(), /\?since=6h$/);
  await press("Tab", "Tab", "ArrowLeft");
  assert.match(await text(".readout.active"), /^14:5\d: about [\d,]+ left$/);
  await press("Tab", "Tab", "Enter");
  assert.equal(await text(".budget h2"), "REST | GraphQL | Search");

  inFlight = 7;
  await shows("#waiting", /7 in flight/);
  assert.equal(await text(":focus"), "Show fewer budgets");
  await press("Tab", "End");
  assert.match(await text(".readout.active"), /^14:50: [\d,]+ spent, [\d,]+ saved/);

  await page.focus("#live");
  await press("Space");
  const polls = await page.evaluateHandle(() => {
    const made = [];
    window.fetch = new Proxy(fetch, { apply: (real, self, words) => (made.push(words), real.apply(self, words)) });
    return made;
  });
  await page.clock.runFor(10_000);
  assert.equal(await polls.evaluate((made) => made.length), 0);
  inFlight = 8;
  await press("Space");
  await shows("#waiting", /8 in flight/);
});

test("it fits a phone and is legible in light and dark, whatever the names and the range", async () => {
  const long = "W".repeat(120);
  await openWith((since) => {
    const report = team(since);
    report.by.caller[0].name = report.waiting[0].endpoint = report.pool[0].name = report.store = long;
    report.history.push(budget(long, () => 400, 600, { since, identity: long, limit: 15000 }));
    return report;
  });
  await page.setViewportSize({ width: 320, height: 600 });
  const backgrounds = [];
  for (const [colorScheme, range] of [["light", "24 hours"], ["dark", "7 days"]]) {
    await page.emulateMedia({ colorScheme });
    await page.getByLabel(range).dispatchEvent("click");
    await shows("#callers .aside", new RegExp(range));
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 320);
    const { background, faint } = await page.evaluate(() => {
      const pixel = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
      /** Of these colours painted over each other, as WCAG defines it. */
      const luminance = (...colours) => {
        for (const colour of colours) (pixel.fillStyle = colour), pixel.fillRect(0, 0, 1, 1);
        const linear = [...pixel.getImageData(0, 0, 1, 1).data].map((it) => (it <= 10 ? it / 3294.6 : ((it / 255 + 0.055) / 1.055) ** 2.4));
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2];
      };
      const behind = (element) => (element ? [...behind(element.parentElement), getComputedStyle(element).backgroundColor] : []);
      const isFaint = (element) => {
        const pair = [luminance(getComputedStyle(element).color), luminance(...behind(element))];
        return (Math.max(...pair) + 0.05) / (Math.min(...pair) + 0.05) < 4.5;
      };
      const hasText = (element) => [...element.childNodes].some((node) => node.nodeValue?.trim());
      const faint = [...document.body.querySelectorAll("*")].filter(hasText).filter(isFaint).map((element) => element.textContent);
      return { background: luminance(...behind(document.body)), faint };
    });
    assert.deepEqual(faint, []);
    backgrounds.push(Math.round(background));
  }
  assert.deepEqual(backgrounds, [1, 0]);
  assert.match(await text("#identities"), /bot-1 Spent 0.*bot-2 Paused \d+s.*old-bot Not accepted/);
  assert.match(await text("#ceilings"), /600 reads of one endpoint each minute bot-2/);
});
