"""The relay under load."""

import re
import resource
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import product
from pathlib import Path
from statistics import median

from .stage import TOKEN, Server, Stage

HERE = Path(__file__).parent
DOCUMENTS = 200
CALLERS = 1000
ANSWER_BYTES = 5_000_000
SOAK_MINUTES = 10


def load(stage: Stage, server: Server, seconds: int, script: str, *arguments: str) -> float:
    """Requests a second."""
    command = ["wrk", "-t1", "-c64", f"-d{seconds}s", "--timeout=20s", "-H", f"Authorization: token {TOKEN}"]
    report = stage.output([*command, "-s", str(HERE / script), server.url, *arguments])
    rate = re.search(r"Requests/sec:\s+(\S+)", report)
    assert rate and "Non-2xx" not in report and "Socket errors" not in report, report
    return float(rate[1])


def nginx(stage: Stage, upstream: Server) -> Server:
    with socket.create_server(("127.0.0.1", 0)) as vacant:
        address = f"127.0.0.1:{vacant.getsockname()[1]}"
    settings = (HERE / "nginx.conf").read_text().replace("LISTEN", address).replace("UPSTREAM", upstream.url)
    (stage.home / "nginx.conf").write_text(settings)
    # Started as root, its workers are somebody else.
    stage.home.chmod(0o711)
    process = stage.start(["nginx", "-p", str(stage.home), "-c", "nginx.conf", "-e", "stderr"])
    time.sleep(1)
    return Server(f"http://{address}", process.pid)


def hits(stage: Stage) -> None:
    github = stage.github()
    servers = {
        "nginx": nginx(stage, github),
        "SQLite": stage.serve("serve --cache 1h"),
        "memory": stage.serve("serve --cache 1h --store memory"),
    }
    for server, number in product(servers.values(), range(1, DOCUMENTS + 1)):
        assert len(server.ask(f"/repos/acme/r{number}/issues?per_page=10")) == 10
    for documents in (1, DOCUMENTS):
        rounds = [[load(stage, server, 4, "spread.lua", str(documents)) for server in servers.values()] for _ in range(5)]
        rates = dict(zip(servers, map(median, zip(*rounds))))
        for name, rate in rates.items():
            print(f"{documents} URLs, {name}: {rate:,.0f} a second; {rate / rates['nginx']:.2f} ×")
    assert github.ask("/_sandbox/summary")["requests"] == len(servers) * DOCUMENTS, "not every request was a hit"


def callers(stage: Stage) -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (2 * CALLERS, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    for size in (20, 15_000, 200_000):
        relay = stage.serve("serve --sandbox --sandbox-refuse-every 1 --sandbox-penalty 10m")
        connections = [relay.connect() for _ in range(CALLERS)]
        for number, connection in enumerate(connections):
            headers = {"Authorization": f"token user{number}.1", "Prefer": "wait=900"}
            connection.request("POST", "/repos/acme/web/labels", b"{}".ljust(size), headers)
        time.sleep(3)
        assert relay.ask("/_ghpace/status")["relay"]["waiting"] == CALLERS
        print(f"{CALLERS:,} callers waiting, with {size:,} bytes each: {relay.mebibytes('VmHWM'):.0f} MiB")
        for connection in connections:
            connection.close()


class LargeAnswers(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    @staticmethod
    def body(path: str) -> bytes:
        return f'"{path}'.encode().ljust(ANSWER_BYTES - 1, b"x") + b'"'

    def do_GET(self) -> None:
        body = b"" if self.headers["If-None-Match"] else self.body(self.path)
        self.send_response_only(200 if body else 304)
        for name, value in {"Content-Type": "application/json", "ETag": '"1"', "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)


def slow_clients(stage: Stage) -> None:
    """Each reads only the head until all have theirs. They ask for 50 documents."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (4 * CALLERS, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    ThreadingHTTPServer.request_queue_size = CALLERS
    github = stage.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), LargeAnswers))
    threading.Thread(target=github.serve_forever).start()
    stage.callback(github.shutdown)
    for count in (100, CALLERS):
        flags = f"--api-url http://127.0.0.1:{github.server_port} --store {stage.home}/{count} --rest-points 100000"
        relay = stage.serve(f"serve {flags}")
        connections, began = [relay.connect() for _ in range(count)], time.monotonic()
        for number, connection in enumerate(connections):
            connection.connect()
            connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
            headers = {"Authorization": f"token {TOKEN}", "Prefer": "wait=900"}
            connection.request("GET", f"/repos/acme/r{number % 50}", headers=headers)
        answers = [connection.getresponse() for connection in connections]
        assert {answer.status for answer in answers} == {200}
        assert answers[-1].read() == LargeAnswers.body("/repos/acme/r49")
        seconds = time.monotonic() - began
        print(f"{count:,} slow clients of {ANSWER_BYTES:,} bytes: {relay.mebibytes('VmHWM'):.0f} MiB, in {seconds:.0f} s")
        for connection in connections:
            connection.close()


def soak(stage: Stage) -> None:
    stage.github("--sandbox-unlimited")
    far = " ".join(f"--{limit} 100000000" for limit in ("rest-points", "write-rate", "write-window"))
    relay = stage.serve(f"serve --cache 2s --cache-size 32MiB {far}")
    print(f"at the start: {relay.mebibytes('VmRSS'):.1f} MiB, {relay.descriptors()} descriptors")
    for minute in range(1, SOAK_MINUTES + 1):
        rate = load(stage, relay, 60, "soak.lua")
        held = f"{relay.mebibytes('VmRSS'):.1f} MiB, {relay.threads()} threads"
        print(f"minute {minute}: {rate:,.0f} a second, {held}", flush=True)
    # Idle connections to GitHub are closed by then.
    time.sleep(10)
    print(f"at the end: {relay.mebibytes('VmRSS'):.1f} MiB, {relay.descriptors()} descriptors")
