"""action.yml against a sandbox, and a release served on loopback. `.ci/action` runs this."""

import functools
import hashlib
import http.server
import json
import os
import shutil
import subprocess
import tempfile
import threading
import tomllib
import unittest
import urllib.request
from pathlib import Path

import yaml
from runner import ACTION, CHECKOUT, Interruption, Job

PROGRAM = os.environ["GHPACE_PROGRAM"]
TARGET = "x86_64-unknown-linux-gnu"
VERSION = tomllib.loads((CHECKOUT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
SYNC = {"run": 'ghpace batch plan --journal "$JOURNAL_FILE"', "journal": "7"}
READ = "ghpace api repos/acme/web/issues/1 --silent"


class QuietFiles(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


class ActionTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.site = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.release = cls.site / f"acme/ghpace/releases/download/v{VERSION}"
        subprocess.run([CHECKOUT / ".ci/archive", PROGRAM, TARGET, cls.release], check=True)
        (cls.archive,) = cls.release.iterdir()
        subprocess.run("sha256sum ghpace-* > SHA256SUMS", shell=True, cwd=cls.release, check=True)
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(QuietFiles, directory=cls.site))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        cls.addClassCleanup(server.server_close)
        cls.server_url = f"http://127.0.0.1:{server.server_port}"

    def setUp(self):
        self.scratch, self.cache, self.jobs = Path(self.enterContext(tempfile.TemporaryDirectory())), {}, 0
        command = [PROGRAM, "sandbox", "--sandbox-latency", "100ms"]
        sandbox = self.enterContext(subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env={}))
        self.addCleanup(sandbox.terminate)
        self.api = sandbox.stdout.readline().strip()

    def job(self, is_private=True, **variables):
        self.jobs += 1
        variables |= {"GITHUB_SERVER_URL": self.server_url, "GITHUB_API_URL": self.api}
        job = Job(self.scratch, self.cache, variables | {"GITHUB_TOKEN": f"acme.job{self.jobs}"}, is_private)
        lines = ({"method": "POST", "path": "/repos/acme/web/labels", "body": {"name": f"l{n}"}} for n in range(20))
        (job.workspace / "plan").write_text("\n".join(map(json.dumps, lines)))
        return job

    def github(self, count):
        with urllib.request.urlopen(f"{self.api}/_sandbox/summary") as answer:
            return json.load(answer)[count]

    def succeeds(self, job, inputs):
        self.assertTrue(job.use_action(inputs), job.log)
        return job

    def fails(self, job, inputs, cause, interruption=None):
        self.assertFalse(job.use_action(inputs, interruption), job.log)
        self.assertIn(cause, job.log)

    def test_its_steps_pass_actionlint(self):
        # It reads only workflows, so they are given to it as one.
        inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
        job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
        workflow = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}}
        subprocess.run(["actionlint", "-"], input=yaml.safe_dump(workflow, sort_keys=False), text=True, check=True)

    def test_binstall_is_told_where_the_program_is(self):
        binstall = tomllib.loads((CHECKOUT / "cli/Cargo.toml").read_text())["package"]["metadata"]["binstall"]
        names = {"repo": self.site / "acme/ghpace", "name": "ghpace", "bin": "ghpace", "binary-ext": ""}
        names = {f" {name} ": value for name, value in (names | {"version": VERSION, "target": TARGET}).items()}
        archive, member = (binstall[key].format_map(names) for key in ("pkg-url", "bin-dir"))
        subprocess.run(["tar", "-tzf", archive, member], check=True, stdout=subprocess.DEVNULL)

    def test_later_steps_have_ghpace_and_the_shim_and_the_next_run_has_their_cache(self):
        for _ in range(2):
            job = self.succeeds(self.job(GH_TELEMETRY="0", GH_NO_UPDATE_NOTIFIER="1"), {"shim": "True"})
            script = f'{READ}; test "$(command -v gh)" = "$RUNNER_TEMP/ghpace/bin/gh"; gh --version'
            self.assertTrue(job.shell(script)[0], job.log)
            self.assertFalse((job.root / "home/.local/bin").exists())
            job.succeed()
        self.assertEqual((self.github("quota"), self.github("not_modified")), (1, 1))

    def test_a_public_repository_keeps_no_cache_unless_it_asks(self):
        self.succeeds(self.job(is_private=False), {"run": READ})
        self.succeeds(self.job(GHPACE_STORE="memory"), {"run": READ})
        self.assertEqual(self.cache, {})
        self.succeeds(self.job(is_private=False), {"run": READ, "cache": "true"})
        self.assertEqual(len(self.cache), 1)

    def test_a_failed_run_keeps_its_cache_and_its_journal(self):
        job = self.job()
        self.fails(job, SYNC | {"run": f"{READ}\n{SYNC['run']}\nfalse\ntouch went-on"}, "20 ok")
        self.assertFalse((job.workspace / "went-on").exists())
        self.assertIn("### ghpace batch: done", (job.root / "summary.md").read_text())
        again = self.succeeds(self.job(GITHUB_RUN_ATTEMPT="2"), SYNC | {"run": f"{READ}\n{SYNC['run']}"})
        self.assertIn("20 from the journal", again.log)
        self.assertEqual((self.github("writes"), self.github("not_modified")), (20, 1))
        self.assertIn("starts afresh", self.succeeds(self.job(), {"run": "true", "journal": "8"}).log)

    def test_a_script_that_leaves_its_journal_unused_is_warned(self):
        self.fails(self.job(), SYNC | {"run": "ghpace batch plan; false"}, "No journal was written")
        for inputs in (SYNC | {"run": f"{SYNC['run']} --skip-unchanged"}, {"run": READ}):
            self.assertNotIn("No journal was written", self.succeeds(self.job(), inputs).log)

    def test_a_cancelled_run_is_resumed_by_another(self):
        inputs = SYNC | {"run": f"{SYNC['run']}\necho after"}
        self.fails(self.job(), inputs, "interrupted", Interruption(lambda: self.github("writes") >= 3))
        self.assertLess(self.github("writes"), 20)
        self.assertIn("20 ok", self.succeeds(self.job(GITHUB_RUN_ID="8"), SYNC).log)
        self.assertEqual(self.github("writes"), 20)

    def test_nothing_is_sent_after_a_run_that_could_not_save_its_journal(self):
        self.assertFalse(self.job().use_action(SYNC, Interruption(lambda: self.github("writes") >= 3, True)))
        requests, (marker,) = self.github("requests"), self.cache
        for _ in range(2):
            self.fails(self.job(), SYNC, f"gh cache delete {marker}")
        self.assertEqual(self.github("requests"), requests)
        del self.cache[marker]
        self.succeeds(self.job(), SYNC | {"run": f"{SYNC['run']} --skip-unchanged"})

    def test_nothing_is_sent_if_the_journal_cannot_be_saved(self):
        job = self.job()
        job.can_save = False
        self.assertFalse(job.use_action(SYNC))
        self.assertEqual(self.github("requests"), 0)

    def test_nothing_is_sent_if_the_journal_cannot_be_restored(self):
        self.succeeds(self.job(), SYNC | {"run": "true"})
        job = self.job()
        job.can_download = False
        self.fails(job, SYNC, "could not be restored")
        self.assertEqual(self.github("requests"), 0)

    def test_a_second_use_in_one_job_keeps_the_firsts_answers(self):
        self.succeeds(self.job(), {"run": "ghpace api user"})
        job = self.job()
        for _ in range(2):
            self.succeeds(job, {"run": READ})
        self.assertEqual(self.github("not_modified"), 1)

    def test_an_archive_with_another_checksum_is_not_installed(self):
        right = hashlib.sha256(self.archive.read_bytes()).hexdigest()
        self.succeeds(self.job(), {"sha256": f" {right.upper()}\n", "version": f"v{VERSION}"})
        changed = shutil.copytree(self.release, self.site / "changed")
        with open(changed / self.archive.name, "ab") as archive:
            archive.write(b"\0")
        for inputs in ({"sha256": "0" * 64}, {"download-url": f"{self.server_url}/changed/"}):
            job = self.job()
            self.fails(job, inputs, "checksum")
            self.assertEqual(list((job.root / "temp/ghpace/bin").iterdir()), [])

    def test_inputs_stay_text(self):
        job = self.job()
        text = f"$(touch '{self.scratch}/ran') \"; touch '{self.scratch}/ran'; \"\n::notice::x"
        for name in ("version", "cache", "shim", "sha256"):
            self.fails(job, {name: text}, "::error")
        self.succeeds(job, {"journal": text, "run": "true"})
        self.assertFalse((self.scratch / "ran").exists())
        self.assertNotIn("::notice", job.log)

    def test_a_mistake_is_named(self):
        self.fails(self.job(), {"journal": "7"}, "needs the input run")
        self.fails(self.job(), {"version": "99.0.0"}, "Cannot download ghpace-v99.0.0-")
        self.fails(self.job(RUNNER_ARCH="X86"), {}, "No release is built for Linux on X86")
