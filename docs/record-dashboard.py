#!/usr/bin/env python3
"""Regenerates dashboard.png from real counts. It needs faketime, and takes a minute or two.

    .ci/dashboard --prepare
    docs/record-dashboard.py target/release/ghpace

Made-up callers work against the sandbox for an hour, on a clock that skips the rest of each minute.
"""

import json
import math
import os
import random
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory

PICTURE = Path(__file__).resolve().parent / "dashboard.png"
TOKEN = "demo.1"
# The first request starts each budget's hour, so this puts a reset on either side of the present.
SECONDS_BEFORE = 92 * 60
# The page, down to the end of its callers.
PHOTOGRAPH = """
const [executablePath, url, path] = process.argv.slice(1);
const args = ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
require("playwright-core").chromium.launch({ executablePath, args }).then(async (browser) => {
  const page = await browser.newPage({ viewport: { width: 1280, height: 1600 } });
  await page.goto(url);
  const { y, height } = await page.locator("#callers").boundingBox();
  await page.screenshot({ path, clip: { x: 0, y: 0, width: 1280, height: y + height + 14 } });
  await browser.close();
});
"""

Step = dict[str, object]


def query(name: str, repository: str, selection: str) -> Step:
    text = f'query {name} {{ repository(owner: "acme", name: "{repository}") {{ {selection} }} }}'
    return {"method": "POST", "path": "graphql", "body": {"query": text}}


def work(minutes_ago: int, chance: random.Random) -> dict[str, list[Step]]:
    """Each caller's requests in one minute. Twenty minutes ago, one of them began to loop."""

    def about(count: float) -> range:
        return range(round(count * chance.uniform(0.7, 1.3) * (1 + 0.25 * math.sin(minutes_ago / 4))))

    def polls(repository: str, count: int) -> list[Step]:
        runs: list[Step] = [{"path": f"repos/acme/{repository}/actions/runs/{run + minutes_ago // 9 * 7 + 1}"} for run in about(count)]
        pulls: list[Step] = [{"path": f"repos/acme/{repository}/pulls/{pull + minutes_ago // 14 * 5 + 1}"} for pull in about(count)]
        lists = [query("IssueList", repository, f"issues(first: {size + 1}) {{ totalCount }}") for size in about(count / 3)]
        return runs + pulls + lists

    threads = about(150 if minutes_ago < 20 else 12)
    return {
        "claude-code in ~/src/web": polls("web", 34),
        "codex in ~/src/api": polls("api", 18),
        "review-bot": [query("ReviewThreads", "web", f"pullRequest(number: {pull + 1}) {{ reviewDecision }}") for pull in threads],
    }


class Recording(ExitStack):
    def __init__(self, ghpace: Path) -> None:
        super().__init__()
        self.ghpace = str(ghpace)
        self.home = Path(self.enter_context(TemporaryDirectory()))
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(self.home), "GH_TOKEN": TOKEN}
        self.environment |= {"GHPACE_PROGRESS": "none", "FAKETIME_DONT_FAKE_MONOTONIC": "1"}
        self.environment["GITHUB_API_URL"] = self.serve("sandbox")
        self.seconds_behind = SECONDS_BEFORE

    def start(self, *words: str, stdout: int = subprocess.DEVNULL) -> subprocess.Popen[str]:
        process = self.enter_context(subprocess.Popen([self.ghpace, *words], env=self.environment, stdout=stdout, text=True))
        self.callback(process.kill)
        return process

    def serve(self, command: str) -> str:
        printed = self.start(command, stdout=subprocess.PIPE).stdout
        assert printed
        return printed.readline().strip()

    def plan(self, steps: list[Step]) -> str:
        path = self.home / "plan.jsonl"
        path.write_text("".join(json.dumps(step) + "\n" for step in steps))
        return str(path)

    def run(self, caller: str, steps: list[Step]) -> None:
        command = ["faketime", "-f", f"-{self.seconds_behind}", self.ghpace, "batch", self.plan(steps), "--caller", caller]
        subprocess.run(command, env=self.environment, stdout=subprocess.DEVNULL, check=True)

    def ask_directly(self, method: str, path: str, body: object = None) -> None:
        connection = HTTPConnection(self.environment["GITHUB_API_URL"].removeprefix("http://"))
        connection.request(method, path, json.dumps(body) if body else None, {"Authorization": f"token {TOKEN}"})
        assert connection.getresponse().status < 300
        connection.close()

    def skip(self, seconds: float) -> None:
        whole = min(max(round(seconds), 0), self.seconds_behind)
        self.seconds_behind -= whole
        self.ask_directly("POST", "/_sandbox/advance", {"by": f"{whole}s"})

    def fill(self) -> None:
        chance = random.Random(1)
        self.run("setup", [{"path": "repos/acme/web"}, query("Name", "web", "name")])
        self.skip(SECONDS_BEFORE - 61 * 60)
        while self.seconds_behind:
            began, minutes_ago = time.monotonic(), self.seconds_behind // 60
            for caller, steps in work(minutes_ago, chance).items():
                self.run(caller, steps)
            for _ in range(chance.randint(15, 30) if minutes_ago % 25 in range(8, 12) else 0):
                self.ask_directly("GET", "/repos/acme/docs")
            self.skip(60 - (time.monotonic() - began))
        # These are still being paced when the picture is taken.
        comments: list[Step] = [{"method": "POST", "path": f"repos/acme/web/issues/{issue}/comments", "body": {"body": "Stale?"}} for issue in range(1, 40)]
        self.start("batch", self.plan(comments), "--caller", "stale-bot", "--notify-spacing", "20s")

    def photograph(self) -> None:
        tools = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ghpace-ci"
        environment = os.environ | {"NODE_PATH": str(tools / "dashboard/node_modules")}
        words = [shutil.which("chromium") or "chromium", self.serve("dashboard"), str(PICTURE)]
        subprocess.run(["node", "-e", PHOTOGRAPH, *words], env=environment, check=True)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with Recording(Path(sys.argv[1]).resolve()) as recording:
        recording.fill()
        recording.photograph()
