"""What the shim adds to one run of gh."""

import subprocess
import time
from statistics import median

from .stage import GHPACE, Stage

WARM_UP, RUNS = 10, 200


def overhead(stage: Stage) -> None:
    stage.github("--sandbox-budget 100000 --sandbox-points 100000")
    stage.environment["GHPACE_REST_POINTS"] = "100000"
    gh = stage.output(["sh", "-c", "command -v gh"]).strip()
    shim = stage.home / ".local/bin/gh"
    stage.environment["PATH"] = f"{shim.parent}:{stage.environment['PATH']}"
    stage.output([GHPACE, "shim", "install"])
    # The shim's gh speaks to the relay, which takes github.com's requests to the sandbox.
    relayed = {name: value for name, value in stage.environment.items() if name not in ("GH_HOST", "HTTP_PROXY")}
    # Were the relay not to start, gh would run without it. This keeps that on loopback too.
    relayed |= {"HTTPS_PROXY": stage.environment["HTTP_PROXY"]}

    def milliseconds(command: list[str], environment: dict[str, str]) -> float:
        began = time.perf_counter()
        ended = subprocess.run(command, env=environment, capture_output=True, check=True)
        assert not ended.stderr, ended.stderr
        return (time.perf_counter() - began) * 1000

    print(stage.output([gh, "--version"]).splitlines()[0])
    for line in ("--version", "api repos/acme/web", "issue view 7 -R acme/web --json title"):
        words = line.split()
        # In turns, so that other load on the machine falls on both alike.
        pairs = [
            (milliseconds([gh, *words], stage.environment), milliseconds([str(shim), *words], relayed))
            for _ in range(WARM_UP + RUNS)
        ][WARM_UP:]
        alone = median(alone for alone, _ in pairs)
        added = median(through - alone for alone, through in pairs)
        print(f"gh {line}: {alone:.1f} ms alone; the shim adds {added:.1f} ms")
