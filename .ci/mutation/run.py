"""Builds the mutants of the given paths, and runs against each the tests that reach it, quickest first."""

import itertools
import json
import os
import resource
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from source import Mutant, Source

COPY = Path("target/mutants").absolute()
PACKAGES = ["--package=ghpace-core", "--package=ghpace-simulation", "--all-features", "--tests"]
ENVIRONMENT = os.environ | {"CARGO_PROFILE_DEV_OPT_LEVEL": "1", "RUST_BACKTRACE": "0", "GHPACE_SEEDS": "0..12"}
ENVIRONMENT["CARGO_TARGET_DIR"] = str(COPY / "target")
MOST_MEMORY = 4 << 30
# Each mutant that is missed runs every test that reaches it, so slower ones are left out.
LONGEST_TEST_SECONDS = 1


class Test(NamedTuple):
    seconds: float
    program: str
    name: str


def find_sources(paths: list[str]) -> dict[str, Source]:
    listed = subprocess.check_output(["git", "ls-files", *paths], text=True).split()
    files = [it for it in listed if it.endswith(".rs") and "tests" not in it and "/scenarios/" not in it]
    numbers = itertools.count()
    return {file: Source(Path(file), numbers) for file in files if file != "core/src/lib.rs"}


def build(sources: dict[str, Source]) -> list[str]:
    """Leaves out the mutants that do not compile, and returns the test programs."""
    for file in subprocess.check_output(["git", "ls-files"], text=True).splitlines():
        (COPY / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(file, COPY / file)
    root = Path("core/src/lib.rs")
    (COPY / root).write_text(root.read_text() + Path(__file__).with_name("switch.rs").read_text())
    while True:
        for file, source in sources.items():
            (COPY / file).write_bytes(source.written())
        command = ["cargo", "test", "--no-run", "--message-format=json", *PACKAGES]
        result = subprocess.run(command, cwd=COPY, env=ENVIRONMENT, capture_output=True, text=True)
        messages = [json.loads(line) for line in result.stdout.splitlines()]
        if result.returncode == 0:
            return [it["executable"] for it in messages if it.get("executable") and it["profile"]["test"]]
        errors = [it["message"] for it in messages if it.get("message", {}).get("level") == "error"]
        spans = [span for error in errors for span in error["spans"] if span["is_primary"]]
        blamed = [sources[it["file_name"]].blame(it["byte_start"]) for it in spans if it["file_name"] in sources]
        if not any(blamed):
            sys.exit("".join(error["rendered"] for error in errors) + result.stderr)
        for mutant in filter(None, blamed):
            mutant.compiles = False


def passes(program: str, names: list[str], variables: dict[str, str], seconds: float) -> bool:
    """The limit is on the processor's time, so that a busy machine catches no mutant."""
    limits = ["timeout", "600", "prlimit", f"--as={MOST_MEMORY}", f"--cpu={int(seconds)}", "--core=0"]
    command = [*limits, program, "--exact", "--test-threads=1", *names]
    return subprocess.run(command, cwd=COPY / "core", env=ENVIRONMENT | variables, capture_output=True).returncode == 0


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def tests_by_mutant(programs: list[str]) -> dict[int, list[Test]]:
    tests, reached = defaultdict(list), COPY / "reached"
    for program in programs:
        for line in subprocess.check_output([program, "--list", "--format=terse"], text=True).splitlines():
            name, began = line.removesuffix(": test"), children_seconds()
            reached.write_text("")
            if not passes(program, [name], {"REACHED": str(reached)}, LONGEST_TEST_SECONDS):
                print(f"left out, as slow or failing: {name}", flush=True)
                continue
            test = Test(children_seconds() - began, program, name)
            for number in set(reached.read_text().split()):
                tests[int(number)].append(test)
    return tests


def is_caught(mutant: Mutant, tests: list[Test]) -> bool:
    for _, group in itertools.groupby(sorted(tests), lambda it: (it.program, int(it.seconds * 20))):
        alike = list(group)
        seconds = 3 + 10 * sum(test.seconds for test in alike)
        if not passes(alike[0].program, [it.name for it in alike], {"MUTANT": str(mutant.number)}, seconds):
            return True
    return False


def main() -> None:
    sources = find_sources(sys.argv[1:])
    tests = tests_by_mutant(build(sources))
    mutants = [mutant for source in sources.values() for mutant in source.mutants if mutant.compiles]
    print(f"{len(mutants)} mutants compile", flush=True)
    missed = 0
    for mutant in mutants:
        if not is_caught(mutant, tests[mutant.number]):
            missed += 1
            print("missed" if tests[mutant.number] else "never reached", mutant.description, flush=True)
    print(f"{len(mutants) - missed} of {len(mutants)} caught")
    sys.exit(missed > 0)


main()
