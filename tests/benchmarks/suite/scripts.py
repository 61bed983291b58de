"""How quickly a script's journal is replayed, and in how much memory."""

import json
import sys
import time

from .stage import GHPACE, Stage

REQUESTS = 100_000
REPEATED = 1000

# It speaks HTTP itself, so that the time is the relay's and not a client library's. One request in ten is a write.
SCRIPT = """
import os, socket, sys, time
host, port = os.environ["GITHUB_API_URL"].removeprefix("http://").split(":")
connection = socket.create_connection((host, int(port)))
answers, start = connection.makefile("rb"), time.monotonic()
headers = f"HTTP/1.1\\r\\nHost: {host}:{port}\\r\\nAuthorization: token {os.environ['GH_TOKEN']}\\r\\nContent-Length: "
for count in range(int(sys.argv[1])):
    number = count % int(sys.argv[2])
    method, body = ("GET", "") if number % 10 else ("PATCH", '{"state":"closed"}')
    connection.sendall(f"{method} /repos/acme/web/issues/{number + 1} {headers}{len(body)}\\r\\n\\r\\n{body}".encode())
    assert b" 200 " in answers.readline()
    fields = dict(line.lower().split(b":", 1) for line in iter(answers.readline, b"\\r\\n"))
    answers.read(int(fields[b"content-length"]))
print(time.monotonic() - start, open(f"/proc/{os.getppid()}/status").read().split("VmHWM:")[1].split()[0])
"""


def replay(stage: Stage) -> None:
    github, journal = stage.github("--sandbox-unlimited"), stage.home / "journal"
    limits = ("write-rate", "write-window", "rest-points")
    command = [GHPACE, "exec", "--journal", str(journal), "--store", "memory", "--progress", "none"]
    command += [f"--{limit}=1000000" for limit in limits] + ["--", sys.executable, "-c", SCRIPT]
    stage.output([*command, str(REPEATED), str(REPEATED)])

    # The same records in later slots are those of a script that has made its requests many times over.
    header, *lines = journal.read_text().splitlines()
    records = [record.popitem() for record in map(json.loads, lines)]
    with journal.open("w") as file:
        print(header, file=file)
        for first in range(0, REQUESTS, REPEATED):
            for kind, (slot, content) in records:
                line = {"line": first + slot + 1} if kind == "step" else {}
                print(json.dumps({kind: [first + slot, content | line]}, separators=(",", ":")), file=file)

    before = github.ask("/_sandbox/summary")["requests"]
    start = time.monotonic()
    replaying, kibibytes = map(float, stage.output([*command, str(REQUESTS), str(REPEATED)]).split())
    seconds = time.monotonic() - start
    assert github.ask("/_sandbox/summary")["requests"] == before
    print(f"{REQUESTS:,} requests from a journal of {journal.stat().st_size >> 20} MiB: {kibibytes / 1024:.1f} MiB")
    print(f"{REQUESTS / replaying:,.0f} a second; {REQUESTS / seconds:,.0f} with the {seconds - replaying:.1f} s of starting")
