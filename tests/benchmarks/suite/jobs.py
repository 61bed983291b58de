"""Whole jobs, each beside the way that it is done without ghpace. They have GitHub's limits, and 50 ms of latency."""

import json
import os
import signal
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import product

from .stage import CLIENTS, GHPACE, PEERS, Server, Stage

LATENCY = "--sandbox-latency 50ms"
QUIET = subprocess.DEVNULL
WEB = "/repos/acme/web"

REPOSITORIES = [f"acme/r{number}" for number in range(20)]
LABELS = [{"name": f"label-{number}", "color": "d73a4a"} for number in range(50)]

ROWS, KILLS, WRITES_BETWEEN_KILLS = 15, 3, 5

AGENTS, ROUNDS, ROUNDS_BETWEEN_CHANGES = 5, 30, 6
POLLS = ["pr view {} --json title,state,statusCheckRollup", "pr checks {}", "issue list", "run list"]


def label_sync_command(stage: Stage, client: str) -> list[str]:
    if client == "ghpace":
        lines: list[dict[str, object]] = [
            {"method": "POST", "path": f"/repos/{repository}/labels", "body": label, "upsert": True}
            for repository, label in product(REPOSITORIES, LABELS)
        ]
        return [GHPACE, "batch", stage.plan("labels", lines)]
    file = stage.home / "labels.json"
    file.write_text(json.dumps(LABELS))
    stage.environment["NODE_PATH"] = str(CLIENTS / "more/node_modules")
    return ["node", str(PEERS / "with_label_sync.cjs"), str(file), *REPOSITORIES]


def sync() -> None:
    for every, client in product((20, 5), ("ghpace", "github-label-sync")):
        with Stage() as stage:
            github, needed = stage.github(LATENCY), 0
            for place, repository in enumerate(REPOSITORIES):
                stale = [(place * len(LABELS) + number) % every == 0 for number in range(len(LABELS))]
                items = [label | {"color": "ffffff"} if is_stale else label for label, is_stale in zip(LABELS, stale)]
                github.ask("/_sandbox/seed", {"path": f"/repos/{repository}/labels", "items": items})
                needed += sum(stale)
            command, began = label_sync_command(stage, client), time.monotonic()
            subprocess.run(command, env=stage.environment, stdout=QUIET, stderr=QUIET)
            seconds, counts = time.monotonic() - began, github.ask("/_sandbox/summary")
            assert counts["writes"], f"{client} wrote nothing"
            figures = f"quota {counts['quota']}, {counts['trips']} trips, {needed - counts['writes']} lost"
            print(f"{needed} of 1,000 labels differ, {client}: {seconds:.1f} s, {figures}", flush=True)


def migrate() -> None:
    for client in ("ghpace", "the script alone"):
        with Stage() as stage:
            github = stage.github(f"{LATENCY} --sandbox-fail-every 10")
            github.ask("/_sandbox/seed", {"path": f"{WEB}/issues", "items": []})
            command = [sys.executable, str(PEERS / "migrate.py"), str(ROWS)]
            if client == "ghpace":
                command = [GHPACE, "exec", "--journal", str(stage.home / "journal"), "--resend-missing", "--", *command]
            began = time.monotonic()
            for kill in range(1, KILLS + 1):
                with subprocess.Popen(command, env=stage.environment, stderr=QUIET, start_new_session=True) as run:
                    while github.ask("/_sandbox/summary")["writes"] < kill * WRITES_BETWEEN_KILLS:
                        assert run.poll() is None, f"{client} ended before it was killed"
                        time.sleep(0.01)
                    os.killpg(run.pid, signal.SIGKILL)
            subprocess.run(command, env=stage.environment, stderr=QUIET, check=True)
            seconds = time.monotonic() - began
            made = texts(github, "issues", "title") + texts(github, "issues/comments", "body")
            faults = f"{made.total() - len(made)} done twice, {2 * ROWS - len(made)} lost"
            print(f"{2 * ROWS} writes, {KILLS} kills, every 10th answer a 502, {client}: {seconds:.0f} s, {faults}")


def texts(github: Server, collection: str, field: str) -> Counter[str]:
    """Of two reads in a row, at most one is answered 502."""
    answers = [github.ask(f"{WEB}/{collection}?per_page=100") for _ in range(2)]
    return Counter(item[field] for item in next(answer for answer in answers if isinstance(answer, list)))


def open_pull_request(github: Server, branch: str) -> tuple[int, str]:
    """Its number, and its head."""
    main = github.ask(f"{WEB}/branches/main")["commit"]["sha"]
    github.ask(f"{WEB}/git/refs", {"ref": f"refs/heads/{branch}", "sha": main})
    file = {"message": "Add a file", "content": "YQ==", "branch": branch}
    head = github.ask(f"{WEB}/contents/{branch}.txt", file, "PUT")["commit"]["sha"]
    github.ask(f"{WEB}/check-runs", {"name": "build", "head_sha": head, "conclusion": "success"})
    return github.ask(f"{WEB}/pulls", {"title": branch, "head": branch, "base": "main"})["number"], head


def agents() -> None:
    with Stage() as stage, ThreadPoolExecutor(AGENTS) as pool:
        github = stage.github(LATENCY)
        stage.environment["GH_REPO"] = "acme/web"
        for collection in ("issues", "pulls", "labels"):
            github.ask("/_sandbox/seed", {"path": f"{WEB}/{collection}", "items": []})
        github.ask(f"{WEB}/issues", {"title": "The first"})
        pulls = [open_pull_request(github, f"agent-{agent}") for agent in range(AGENTS)]
        lines = [poll.format(number).split() for (number, _), poll in product(pulls, POLLS)]
        # Through ghpace, gh speaks to the relay, which takes github.com's requests to the sandbox.
        relayed = ["env", "-u", "GH_HOST", "-u", "HTTP_PROXY", GHPACE, "--revalidate-graphql", "5m", "gh"]
        clients = {"gh alone": ["gh"], "ghpace": relayed}
        quota: dict[str, list[int]] = {client: [] for client in clients}
        stale = 0
        for number in range(ROUNDS):
            change, rounds_since = divmod(number, ROUNDS_BETWEEN_CHANGES)
            if change and not rounds_since:
                check = {"name": f"check-{change}", "head_sha": pulls[change][1], "conclusion": "success"}
                github.ask(*((f"{WEB}/check-runs", check) if change % 2 else (f"{WEB}/issues", {"title": "Another"})))
            outputs = []
            for client, command in clients.items():
                before = github.ask("/_sandbox/summary")["quota"]
                outputs.append(list(pool.map(stage.output, [command + line for line in lines])))
                quota[client].append(github.ask("/_sandbox/summary")["quota"] - before)
            stale += sum(live != served for live, served in zip(*outputs))
        print(stage.output(["gh", "--version"]).splitlines()[0])
        for client, spent in quota.items():
            idle = sum(cost for number, cost in enumerate(spent) if number % ROUNDS_BETWEEN_CHANGES >= 3)
            print(f"{ROUNDS * len(lines)} commands, {client}: quota {sum(spent)}, of which {idle} in idle rounds")
        print(f"{stale} outputs differ")


def without_network(name: str, _: Stage) -> None:
    """The peers have GitHub's host written into them, so a job runs where there is only loopback."""
    with_loopback = ["unshare", "-rn", "sh", "-c", 'PATH=$PATH:/usr/sbin ip link set lo up && exec "$@"', "sh"]
    job = [sys.executable, "-B", "-c", f"from suite.jobs import {name}; {name}()"]
    subprocess.run(with_loopback + job, cwd=PEERS.parent, check=True)
