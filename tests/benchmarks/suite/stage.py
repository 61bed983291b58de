"""A scratch home with servers in it, of which nothing is left afterwards."""

import json
import os
import subprocess
from contextlib import ExitStack
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

CHECKOUT = Path(__file__).resolve().parents[3]
TARGET = CHECKOUT / os.environ.get("CARGO_TARGET_DIR", "target")
RELEASE = TARGET / "release"
GHPACE = str(RELEASE / "ghpace")
CLIENTS = TARGET / "clients"
PEERS = CHECKOUT / "tests/benchmarks/peers"
TOKEN = "benchmark.1"


class Server(NamedTuple):
    url: str
    pid: int

    def connect(self) -> HTTPConnection:
        return HTTPConnection(self.url.removeprefix("http://"))

    def ask(self, path: str, body: object = None, method: str = "POST") -> Any:
        connection = self.connect()
        method, text = ("GET", None) if body is None else (method, json.dumps(body))
        connection.request(method, path, text, {"Authorization": f"token {TOKEN}"})
        answer = connection.getresponse()
        return None if answer.status == 502 else json.loads(answer.read() or "null")

    def mebibytes(self, field: str) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.split(f"{field}:")[1].split()[0]) / 1024

    def descriptors(self) -> int:
        return len(os.listdir(f"/proc/{self.pid}/fd"))

    def threads(self) -> int:
        return len(os.listdir(f"/proc/{self.pid}/task"))


class Stage(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self.home = Path(self.enter_context(TemporaryDirectory()))
        self.environment = {"HOME": str(self.home), "PATH": os.environ["PATH"], "GH_TOKEN": TOKEN}
        self.environment |= {"GH_NO_UPDATE_NOTIFIER": "1", "DO_NOT_TRACK": "1"}

    def start(self, command: list[str]) -> subprocess.Popen[str]:
        process = subprocess.Popen(command, env=self.environment, stdout=subprocess.PIPE, text=True)
        self.enter_context(process)
        self.callback(process.terminate)
        return process

    def serve(self, arguments: str) -> Server:
        process = self.start([GHPACE, *arguments.split(), "--listen", "127.0.0.1:0", "--progress", "none"])
        assert process.stdout
        return Server(process.stdout.readline().strip(), process.pid)

    def github(self, flags: str = "") -> Server:
        """Starts a sandbox, and points every client at it."""
        sandbox = self.serve(f"sandbox {flags}")
        # gh speaks plain HTTP only to this host, which it reaches through a proxy.
        self.environment |= {"GITHUB_API_URL": sandbox.url, "GH_HOST": "github.localhost", "HTTP_PROXY": sandbox.url}
        return sandbox

    def output(self, command: list[str]) -> str:
        return subprocess.run(command, env=self.environment, stdout=subprocess.PIPE, text=True, check=True).stdout

    def cost(self, command: list[str]) -> tuple[float, float]:
        """Its seconds, and its peak memory in MiB."""
        report = self.home / "cost"
        timed = ["time", "-o", str(report), "-f", "%e %M", *command]
        subprocess.run(timed, env=self.environment, stdout=subprocess.DEVNULL, check=True)
        seconds, kibibytes = report.read_text().split()
        return float(seconds), int(kibibytes) / 1024

    def plan(self, name: str, lines: list[dict[str, object]]) -> str:
        path = self.home / f"{name}.jsonl"
        path.write_text("".join(json.dumps(line) + "\n" for line in lines))
        return str(path)
