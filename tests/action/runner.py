"""Runs the steps of action.yml as a runner would, with a dictionary in place of Actions' cache."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

CHECKOUT = Path(__file__).resolve().parents[2]
ACTION: dict[str, Any] = yaml.safe_load((CHECKOUT / "action.yml").read_text())

# Each key's folder, oldest first.
Cache = dict[str, Path]


def evaluate(expression: str, context: dict[str, str]) -> str | bool:
    """Knows only as much of the language as action.yml uses. A name that is not set is empty."""

    def python(token: re.Match[str]) -> str:
        words = {"&&": "and", "||": "or", "always()": "True"}
        return token[0] if token[0].startswith("'") else words.get(token[0], repr(context.get(token[0], "")))

    return eval(re.sub(r"'[^']*'|&&|\|\||always\(\)|[a-z][\w.-]*", python, expression))


def expand(template: str | bool, context: dict[str, str]) -> str:
    def text(value: str | bool) -> str:
        return str(value).lower() if isinstance(value, bool) else value

    return re.sub(r"\$\{\{ (.*?) \}\}", lambda found: text(evaluate(found[1], context)), text(template))


@dataclass
class Interruption:
    """Once `is_due`, the job is cancelled, or its runner is lost and runs no further step."""

    is_due: Callable[[], bool]
    loses_runner: bool = False


class Job:
    """One job, on a runner of its own."""

    def __init__(self, scratch: Path, cache: Cache, environment: dict[str, str], is_private: bool = True) -> None:
        self.root = Path(tempfile.mkdtemp(prefix="a runner ", dir=scratch))
        self.workspace, self.cache, self.log = self.root / "workspace", cache, ""
        self.can_save = self.can_download = True
        self.context = {"github.repository": "acme/web", "github.action_repository": "acme/ghpace"}
        self.context["github.event.repository.private"] = str(is_private).lower()
        self.at_success: list[Callable[[], None]] = []
        for folder in ("workspace", "temp", "home"):
            (self.root / folder).mkdir()
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.root / "home"),
            "GITHUB_ACTIONS": "true",
            "GITHUB_ACTION_PATH": str(CHECKOUT),
            "GITHUB_JOB": "sync",
            "GITHUB_REPOSITORY": "acme/web",
            "GITHUB_RUN_ATTEMPT": "1",
            "GITHUB_RUN_ID": "7",
            "GITHUB_STEP_SUMMARY": str(self.root / "summary.md"),
            "GITHUB_WORKFLOW": "Nightly",
            "GITHUB_WORKSPACE": str(self.workspace),
            "RUNNER_ARCH": "X64",
            "RUNNER_OS": "Linux",
            "RUNNER_TEMP": str(self.root / "temp"),
        } | environment

    def use_action(self, inputs: dict[str, str], interruption: Interruption | None = None) -> bool:
        """Returns whether every step succeeded."""
        assert inputs.keys() <= ACTION["inputs"].keys()
        context = dict(self.context)
        for name, declared in ACTION["inputs"].items():
            context[f"inputs.{name}"] = inputs.get(name, expand(declared.get("default", ""), context))
        is_well = True
        for step in ACTION["runs"]["steps"]:
            condition = step.get("if", "always()" if is_well else "''")
            if not (evaluate(condition, context) and (is_well or "always()" in condition)):
                continue
            values = {name: expand(value, context) for name, value in step.get("env", step.get("with")).items()}
            if "run" in step:
                assert "${{" not in step["run"], "an input must reach a shell only as a variable"
                succeeded, outputs = self.shell(step["run"], values, interruption)
            else:
                succeeded, outputs = self.use_cache(step["uses"], values)
            if not succeeded and interruption and interruption.loses_runner:
                return False
            is_well &= succeeded
            context[f"steps.{step.get('id')}.outcome"] = "success" if succeeded else "failure"
            context |= {f"steps.{step.get('id')}.outputs.{name}": value for name, value in outputs.items()}
        return is_well

    def shell(
        self, script: str, variables: dict[str, str] | None = None, interruption: Interruption | None = None
    ) -> tuple[bool, dict[str, str]]:
        files = {name: self.root / name for name in ("GITHUB_ENV", "GITHUB_OUTPUT", "GITHUB_PATH")}
        for file in files.values():
            file.write_text("")
        environment = self.environment | (variables or {}) | {name: str(file) for name, file in files.items()}
        with tempfile.TemporaryFile("w+") as log:
            command = ["bash", "--noprofile", "--norc", "-e", "-o", "pipefail", "-c", script]
            process = subprocess.Popen(
                command, cwd=self.workspace, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
            while interruption and process.poll() is None:
                if interruption.is_due():
                    process.send_signal(signal.SIGINT)
                    break
                time.sleep(0.02)
            code = process.wait(timeout=120)
            log.seek(0)
            self.log += log.read()

        def pairs(name: str) -> dict[str, str]:
            return dict(line.split("=", 1) for line in files[name].read_text().splitlines())

        self.environment |= pairs("GITHUB_ENV")
        for folder in files["GITHUB_PATH"].read_text().splitlines():
            self.environment["PATH"] = f"{folder}:{self.environment['PATH']}"
        return code == 0, pairs("GITHUB_OUTPUT")

    def use_cache(self, action: str, inputs: dict[str, str]) -> tuple[bool, dict[str, str]]:
        folder, key = self.workspace / inputs["path"], inputs["key"]

        def save() -> None:
            if self.can_save and key not in self.cache and any(folder.iterdir()):
                self.cache[key] = shutil.copytree(folder, self.root / "saved" / key)

        kind = action.split("@")[0]
        assert kind in ("actions/cache", "actions/cache/restore", "actions/cache/save")
        if kind.endswith("save"):
            save()
            return True, {}
        if kind.endswith("cache"):
            self.at_success.append(save)
        prefixes = (key, *inputs.get("restore-keys", "").split())
        found = next((it for prefix in prefixes for it in reversed(self.cache) if it.startswith(prefix)), "")
        if found and inputs.get("lookup-only") != "true":
            if not self.can_download:
                return True, {}
            shutil.copytree(self.cache[found], folder, dirs_exist_ok=True)
        return bool(found) or inputs.get("fail-on-cache-miss") != "true", {"cache-matched-key": found}

    def succeed(self) -> None:
        for step in self.at_success:
            step()
