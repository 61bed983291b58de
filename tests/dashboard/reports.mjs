// Made-up data for the page, in states that would take a real store days to reach.

const NOW = 1798383600;

/** `limit` is drawn on at `rate(at)` a minute, and is reset every hour, next in `reset` seconds. */
export function budget(resource, rate, reset, { since = 3600, limit = 5000, identity = null, credential = "1a2b3c4d" } = {}) {
  const step = stepOf(since);
  const points = new Map();
  let remaining = limit;
  for (let at = NOW + reset - 3600 * Math.ceil(since / 3600 + 1); at < NOW; at += 60) {
    const resetAt = NOW + reset - 3600 * Math.floor((NOW + reset - at - 1) / 3600);
    remaining = Math.max(0, (resetAt - at === 3600 ? limit : remaining) - Math.round(rate(at)));
    const start = at - (at % step);
    if (at >= NOW - since && rate(at) && !(points.get(start)?.remaining < remaining)) {
      points.set(start, { at: start, remaining, limit, reset_at: resetAt });
    }
  }
  const hourly = Math.round(rate(NOW) * 60);
  const lasts = Math.round((3600 * remaining) / hourly);
  return {
    identity, credential, resource, limit, remaining, reset_seconds: reset, rate_per_hour: hourly,
    runs_out_seconds: lasts < reset ? lasts : null, points: [...points.values()],
  };
}

const stepOf = (since) => (since <= 3 * 3600 ? 60 : since <= 86400 ? 600 : 3600);
const wave = (at) => 1 + 0.3 * Math.sin(at / 170) + 0.2 * Math.sin(at / 41);
const daytime = (at) => Math.max(0, Math.cos(((at - NOW) / 86400) * 2 * Math.PI) + 0.2) / 1.2;
const row = (name, spent, saved, waited_seconds = 0, refusals = 0) => ({ name, requests: spent + saved, spent, saved, waited_seconds, refusals });

/** A budget that is running out, and two requests that wait. */
export function busy(since = 3600) {
  const rest = (at) => 24 * wave(at) * daytime(at);
  const graphql = (at) => (at > NOW - 1080 ? 150 : 34) * wave(at + 99) * daytime(at);
  const step = stepOf(since);
  const series = [];
  for (let at = NOW - since; at < NOW; at += step) {
    const each = (rate) => Math.round((rate * step) / 60);
    const [spent, saved] = [each(rest(at) + graphql(at)), each(120 * wave(at + 500) * daytime(at))];
    series.push({ at, requests: spent + saved, spent, saved, outside: each(at % 1500 < 300 ? 22 : 0), waited_seconds: 0, refusals: 0 });
  }
  const sum = (key) => series.reduce((total, it) => total + it[key], 0);
  const outside = { name: "outside ghpace", spent: sum("outside"), outside: true };
  const ranked = (...rows) => [...rows, outside].sort((one, other) => other.spent - one.spent);
  return {
    api: "https://api.github.com", identity: null, store: "/home/dev/.cache/ghpace/store.sqlite", store_in_reach: true,
    now: NOW, since_seconds: since, step_seconds: step, series,
    totals: { requests: sum("requests"), spent: sum("spent"), saved: sum("saved"), outside: sum("outside"), waited_seconds: 134, refusals: 1 },
    history: [
      budget("graphql", graphql, 1620, { since }),
      budget("core", rest, 2100, { since }),
      { ...budget("search", () => 0, 60, { limit: 30 }), reset_seconds: null },
    ],
    by: {
      caller: ranked(row("review-bot", 2911, 140), row("claude-code in ~/src/web", 1204, 4380), row("codex in ~/src/api", 792, 2215),
        row("label-sync", 410, 38, 134, 1), row("zsh in ~/src/web", 96, 211), row("make in ~/src/docs", 12, 4), row("cron", 3, 60)),
      endpoint: ranked(row("GraphQL ReviewThreads", 2804, 0), row("GraphQL PullRequestStatusChecks", 730, 3110),
        row("GET /repos/{owner}/{repo}/actions/runs", 688, 1530), row("GraphQL PullRequestByNumber", 512, 1904),
        row("POST /repos/{owner}/{repo}/labels", 380, 0, 134, 1), row("GET /repos/{owner}/{repo}/commits/{ref}/check-runs", 240, 466)),
      repository: ranked(row("acme/web", 3650, 4700), row("acme/api", 1490, 2215), row("acme/docs", 220, 90, 134, 1)),
    },
    waiting: [
      { identity: null, endpoint: "GraphQL", write: false, priority: "normal", kind: "share", reason: "Caller's share spent", seconds: 1620 },
      { identity: null, endpoint: "POST /repos/{owner}/{repo}/labels", write: true, priority: "low", kind: "pacing", reason: "Pacing writes", seconds: 12 },
    ],
    pause: null, in_flight: 3, writes: { used: 58, limit: 70 }, notifying_writes: { used: 41, limit: 450 },
    learnt_ceilings: [{ counts: "writes", allowed: 58, per_seconds: 60 }],
    cache: { entries: 1840, bytes: 38 << 20, limit: 512 << 20 },
  };
}

/** A team's relay with one identity spent, one paused and one refused. */
export function team(since = 3600) {
  const report = busy(since);
  const history = [["app", 60], ["bot-1", 190], ["bot-2", 12]].map(([identity, rate], place) =>
    budget("core", (at) => rate * wave(at) * daytime(at), 900 + 600 * place, { since, identity }));
  const identity = ({ identity: name, remaining, limit, reset_seconds }) =>
    ({ name, alive: true, remaining, limit, resets_in_seconds: reset_seconds, paused_seconds: 0, learnt_ceilings: [] });
  const pool = [...history.map(identity), { ...identity({ identity: "old-bot", remaining: null, limit: null, reset_seconds: null }), alive: false }];
  Object.assign(pool[2], { paused_seconds: 47, learnt_ceilings: [{ counts: "endpoint_reads", allowed: 600, per_seconds: 60 }] });
  const wait = { identity: "bot-2", endpoint: "GET /repos/{owner}/{repo}/issues", write: false, priority: "normal" };
  return {
    ...report, history, pool, learnt_ceilings: [],
    by: { caller: [row("alice", 3911, 2140), row("bob", 1204, 4380)], endpoint: report.by.endpoint.filter((it) => it.name.startsWith("GET")) },
    waiting: [{ ...wait, kind: "secondary", reason: "Secondary rate limit", seconds: 47 }, { ...wait, kind: "queue", reason: "Behind other requests", seconds: null }],
  };
}
