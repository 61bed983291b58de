"""What the stores cost."""

import asyncio
import socket
import subprocess
import threading
import time
from pathlib import Path
from statistics import median
from tempfile import mkdtemp

from .races import Race
from .stage import GHPACE, Stage

FAR_LIMITS = ["--rest-points", "100000000", "--progress", "none"]
LATENCY = "--sandbox-latency 50ms"


def usage(stage: Stage, command: list[str]) -> tuple[float, int]:
    """Its seconds of processor time, and the bytes that it wrote to files, which the kernel counts in blocks."""
    report = stage.home / "usage"
    timed = ["time", "-o", str(report), "-f", "%U %S %O", *command]
    subprocess.run(timed, env=stage.environment, stdout=subprocess.DEVNULL, check=True)
    user, system, blocks = report.read_text().split()
    return float(user) + float(system), int(blocks) * 512


def revalidation(stage: Stage) -> None:
    github = stage.github("--sandbox-unlimited")
    relay = stage.serve("serve " + " ".join(FAR_LIMITS[:2]))
    paths = [f"/repos/acme/r{number}" for number in range(200)]

    def written() -> dict[str, int]:
        lines = Path(f"/proc/{relay.pid}/io").read_text().splitlines()
        return {name: int(count) for name, count in (line.split(": ") for line in lines)}

    def read_all(rounds: int) -> int:
        """The size of an answer."""
        connection = relay.connect()
        for path in paths * rounds:
            connection.request("GET", path, headers={"Authorization": f"token {stage.environment['GH_TOKEN']}"})
            answer = connection.getresponse()
            size = len(answer.read())
        assert "304" in answer.headers["Cache-Status"]
        return size

    read_all(2)
    before, asked = written(), github.ask("/_sandbox/summary")["requests"]
    size = read_all(25)
    count = github.ask("/_sandbox/summary")["requests"] - asked
    each = {name: (total - before[name]) / count for name, total in written().items()}
    print(f"a 304 on {size:,} bytes, one at a time: {each['write_bytes']:,.0f} bytes written to the disk")


def reads(stage: Stage) -> None:
    stage.github("--sandbox-unlimited")
    count = 100_000
    lines: list[dict[str, object]] = [
        {"path": f"/repos/acme/r{number // 100}/issues/{number % 100 + 1}"} for number in range(count)
    ]
    journal = stage.home / "journal"
    seconds, written = usage(stage, [GHPACE, "batch", stage.plan("reads", lines), "--journal", str(journal), *FAR_LIMITS])
    each = journal.stat().st_size / count
    print(f"{count:,} reads of about {each:,.0f} bytes: {seconds:.1f} s of CPU, {written / 2**30:.2f} GiB written")


def clear(stage: Stage) -> None:
    stage.github("--sandbox-unlimited")
    lines: list[dict[str, object]] = [{"path": f"/repos/acme/r{number}/issues?per_page=100"} for number in range(12_000)]
    usage(stage, [GHPACE, "batch", stage.plan("reads", lines), *FAR_LIMITS])
    store = stage.home / ".cache/ghpace/store.sqlite"
    size = store.stat().st_size
    seconds, _ = stage.cost([GHPACE, "cache", "clear", "--progress", "none"])
    print(f"{size / 2**20:.0f} MiB to {store.stat().st_size / 2**20:.1f} MiB in {seconds:.2f} s")


def distant_redis(stage: Stage, round_trip: float) -> str:
    """The URL of a new Redis, behind a proxy that delays each direction by half of `round_trip`."""
    path = f"{mkdtemp(dir=stage.home)}/redis"
    stage.start(["redis-server", "--port", "0", "--unixsocket", path, "--save", "", "--logfile", "/dev/null"])
    listener = socket.create_server(("127.0.0.1", 0))

    async def carry(source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
        later = asyncio.get_running_loop().call_later
        while chunk := await source.read(1 << 20):
            later(round_trip / 2, target.write, chunk)
        later(round_trip, target.close)

    async def connect(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        from_redis, to_redis = await asyncio.open_unix_connection(path)
        await asyncio.gather(carry(reader, to_redis), carry(from_redis, writer), return_exceptions=True)

    async def serve() -> None:
        await (await asyncio.start_server(connect, sock=listener)).serve_forever()

    url = f"redis://127.0.0.1:{listener.getsockname()[1]}"
    threading.Thread(target=asyncio.run, args=[serve()], daemon=True).start()
    time.sleep(1)
    return url


def fleet(stage: Stage, store: str, plans: list[list[dict[str, object]]]) -> str:
    """One worker for each plan, on a sandbox of their own."""
    github, began = stage.github(LATENCY), time.monotonic()
    workers = []
    for worker, lines in enumerate(plans):
        command = [GHPACE, "batch", stage.plan(f"{worker}", lines), "--store", store, "--progress", "none"]
        workers.append(subprocess.Popen(command, env=stage.environment, stdout=subprocess.DEVNULL))
    assert not any([worker.wait() for worker in workers])
    return f"{time.monotonic() - began:.1f} s, {github.ask('/_sandbox/summary')['trips']} trips"


def distance(stage: Stage) -> None:
    """GitHub is 50 ms away throughout. The baseline is a Redis on the same machine."""
    for milliseconds in (0, 30):
        stage.github(LATENCY)
        store = distant_redis(stage, milliseconds / 1000)
        calls = [[GHPACE, "api", f"repos/acme/r{number}", "--store", store] for number in range(11)]
        print(f"one call, Redis at {milliseconds} ms: {median(stage.cost(call)[0] for call in calls):.2f} s")
        plans: list[list[dict[str, object]]] = [
            [{"path": f"/repos/acme/r{worker}/pulls/{number + 1}"} for number in range(50)] for worker in range(16)
        ]
        print(f"16 workers, 800 reads, Redis at {milliseconds} ms: {fleet(stage, store, plans)}", flush=True)
    for milliseconds in (0, 50):
        store, race = distant_redis(stage, milliseconds / 1000), Race(workers=32, writes_each=6)
        plans = [race.plan(worker) for worker in range(race.workers)]
        print(f"32 workers, 192 writes, Redis at {milliseconds} ms: {fleet(stage, store, plans)}", flush=True)
