"""ghpace against Octokit, PyGithub and gh, in real time. Each has a sandbox of its own, with GitHub's limits."""

import shutil
import subprocess
import time
from typing import NamedTuple

from .stage import CLIENTS, GHPACE, PEERS, Stage

COMMANDS = {
    "ghpace": [GHPACE, "batch"],
    "Octokit": ["node", str(CLIENTS / "race.mjs")],
    "PyGithub": [str(CLIENTS / "venv/bin/python"), str(PEERS / "with_pygithub.py")],
    "gh": ["python3", str(PEERS / "with_gh.py")],
}


class Race(NamedTuple):
    workers: int
    writes_each: int = 0
    reads_each: int = 0
    rounds: int = 1
    faults: str = ""

    def plan(self, worker: int) -> list[dict[str, object]]:
        # Unlike a label, a status that is posted twice is there twice.
        writes: list[dict[str, object]] = [
            {"method": "POST", "path": f"/repos/acme/r{worker}/statuses/{number:040}", "body": {"state": "success"}}
            for number in range(self.writes_each)
        ]
        return writes + [{"method": "GET", "path": f"/repos/acme/r{number}"} for number in range(self.reads_each)]


RACES = {
    "200 writes": Race(workers=1, writes_each=200),
    "4 workers of 50 writes": Race(workers=4, writes_each=50),
    "40 writes, every 10th answered 502": Race(workers=1, writes_each=40, faults="--sandbox-fail-every 10"),
    "10 workers read 10 documents 5 times, and one changes each time": Race(workers=10, reads_each=10, rounds=5),
}


def run(race: Race, command: list[str]) -> str:
    with Stage() as stage:
        github = stage.github(f"--sandbox-latency 50ms {race.faults}")
        plans = [stage.plan(str(worker), race.plan(worker)) for worker in range(race.workers)]
        quiet = subprocess.DEVNULL
        began = time.monotonic()
        for number in range(race.rounds):
            github.ask("/_sandbox/bump", {"path": f"/repos/acme/r{number}"})
            workers = [
                subprocess.Popen([*command, plan], env=stage.environment, stdout=quiet, stderr=quiet) for plan in plans
            ]
            for worker in workers:
                worker.wait()
        seconds = time.monotonic() - began
        counts = github.ask("/_sandbox/summary")
    assert counts["requests"], f"{command} sent nothing"
    surplus = counts["writes"] - race.workers * race.writes_each
    faults = f"{counts['trips']} trips, {max(-surplus, 0)} lost, {max(surplus, 0)} done twice"
    return f"{seconds:.0f} s, quota {counts['quota']}, {faults}"


def every_race(_: Stage) -> None:
    # Node looks for Octokit beside the script.
    shutil.copy(PEERS / "with_octokit.mjs", CLIENTS / "race.mjs")
    for name, race in RACES.items():
        print(name)
        for client, command in COMMANDS.items():
            print(f"  {client}: {run(race, command)}", flush=True)
