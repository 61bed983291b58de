#!/usr/bin/env python3
"""Has a released ghpace write two stores, a journal and a login file, and keeps them untouched.

    tests/tests/compatibility/record.py PROGRAM DIRECTORY

It needs redis-server, and takes a little over two minutes, since it sits out two refusals.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

# As in main.rs. Stored keys and the journal depend on the API's URL, so its port is fixed.
PORT = 28417
URL = f"http://127.0.0.1:{PORT}"
TOKEN = "made-up-for-this-fixture"
REDIS_PORT = PORT + 1

PLAN = [
    {"id": "made", "method": "POST", "path": "/repos/acme/web/labels", "body": {"name": "bug"}},
    {"path": "/repos/acme/web/sbom"},
    {"method": "POST", "path": "/repos/acme/cut-off/labels", "body": {"name": "in doubt"}},
    {"method": "POST", "path": "/repos/acme/paused/labels", "body": {"name": "refused"}},
    {"method": "POST", "path": "/repos/acme/last/labels", "body": {"name": "not sent"}},
]


class GitHub(BaseHTTPRequestHandler):
    """Also a team's relay, as far as logging in needs one."""

    attempts: Counter[str] = Counter()
    reset = int(time.time()) + 3600

    def do_GET(self) -> None:
        budget = ("dependency_sbom", 100, 99) if "sbom" in self.path else ("core", 5000, 4321)
        names = ["resource", "limit", "remaining", "reset"]
        headers = {f"x-ratelimit-{name}": value for name, value in zip(names, [*budget, self.reset])}
        if "sbom" in self.path:
            time.sleep(1)
            self.answer(404, {"message": "Not Found"}, headers)
        elif self.headers["if-none-match"]:
            self.answer(304, None, headers | {"etag": '"first"'})
        else:
            self.answer(200, {"name": self.path}, headers | {"etag": '"first"'})

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"] or 0))
        self.attempts[self.path] += 1
        refusal = {"message": "You have exceeded a secondary rate limit"}
        if not self.path.startswith("/repos/"):
            self.answer(200, {"token": "ghpace_made-up-for-this-fixture"}, {})
        elif "/paused/" in self.path:
            self.answer(429, refusal, {"retry-after": 1800})
        elif "/hidden-" in self.path and self.attempts[self.path] % 11 == 0:
            self.answer(429, refusal, {"retry-after": 61})
        elif "/cut-off/" not in self.path:
            self.answer(201, {"id": 7}, {})

    def answer(self, status: int, body: object, headers: dict[str, object]) -> None:
        content = b"" if body is None else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {**headers, "content-type": "application/json", "content-length": len(content)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, format: str, *args: object) -> None:
        pass


def run(program: Path, home: Path, line: str, code: int = 0, plan: str = "") -> str:
    env = {"HOME": str(home), "GITHUB_API_URL": URL, "GH_TOKEN": TOKEN}
    done = subprocess.run([program, *line.split()], env=env, cwd=home, input=plan, capture_output=True, text=True)
    if done.returncode != code:
        raise RuntimeError(done)
    return done.stdout


def fill(program: Path, home: Path, name: str, store: str) -> str:
    """Leaves a learnt ceiling, two answers, writes, two budgets and a pause. Returns the status."""
    write = json.dumps({"method": "POST", "path": f"/repos/acme/hidden-{name}/labels", "body": {}})
    run(program, home, f"batch - --no-preflight --store {store}", plan=f"{write}\n" * 21)
    for line, code in [
        ("repos/acme/api/labels/bug --cache 2h", 0),
        ("repos/acme/web/labels/bug --cache 2h", 0),
        ("repos/acme/api/labels/bug", 0),
        ("repos/acme/web/issues -f title=x", 0),
        ("repos/acme/web/labels -f name=x", 0),
        ("repos/acme/web/sbom", 1),
        ("repos/acme/paused/labels -f name=x", 75),
    ]:
        run(program, home, f"api {line} --store {store}", code)
    return run(program, home, f"status --json --store {store}")


def record(program: Path, home: Path, kept: Path) -> None:
    stores = {"sqlite": "store.sqlite", "redis": f"redis://127.0.0.1:{REDIS_PORT}"}
    with ThreadPoolExecutor() as pool:
        print(*pool.map(lambda store: fill(program, home, *store), stores.items()), sep="")
    (kept / "recorded-at").write_text(f"{int(time.time()) + 1}\n")
    subprocess.run(["redis-cli", "-p", str(REDIS_PORT), "save"], check=True)

    (home / "plan.jsonl").write_text("".join(json.dumps(line) + "\n" for line in PLAN))
    print(run(program, home, "batch plan.jsonl --journal plan.journal --store memory --no-preflight", 75))
    run(program, home, f"login {URL}/relay")
    for pattern in ["store.sqlite", "store.sqlite-wal", "dump.rdb", "plan.*", ".config/ghpace/login.json"]:
        for file in home.glob(pattern):
            shutil.copy(file, kept)


def main() -> None:
    program, kept = (Path(word).resolve() for word in sys.argv[1:])
    threading.Thread(target=ThreadingHTTPServer(("127.0.0.1", PORT), GitHub).serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory() as home:
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(REDIS_PORT), "--save", ""]
        with subprocess.Popen(command, cwd=home, stdout=subprocess.DEVNULL) as redis:
            try:
                time.sleep(1)
                if redis.poll() is not None:
                    raise RuntimeError(f"redis-server could not listen on port {REDIS_PORT}")
                record(program, Path(home), kept)
            finally:
                redis.terminate()


if __name__ == "__main__":
    main()
