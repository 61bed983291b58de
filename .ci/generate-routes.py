#!/usr/bin/env python3
"""Regenerates what ghpace knows of GitHub's API, from GitHub's own descriptions of it.

Needs npm and its registry. The results are committed, so the build needs neither. Only facts are
kept: no descriptions and no examples.
"""

import gzip
import json
import re
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]

OPENAPI = "@octokit/openapi@24.0.0"
GRAPHQL = "@octokit/graphql-schema@16.0.0"

ROOT = Path(__file__).resolve().parent.parent
TABLE = ROOT / "core/src/github/routes/table.rs"
DESCRIPTION = ROOT / "cli/src/description"

# Our corrections. Each pattern is matched against the whole of "METHOD /path", and one that
# matches no operation stops the script.

REPO = "/repos/{owner}/{repo}"

FLAGS: dict[str, list[str]] = {
    # Not marked `triggersNotification`, though they send mail as their marked neighbours do.
    "NOTIFIES": [
        "POST /gists/{gist_id}/comments",
        f"POST {REPO}/pulls/{{pull_number}}/reviews/{{review_id}}/events",
    ],
    # POSTs only because their input does not fit in a URL.
    "ONLY_READS": [
        "POST /applications/{client_id}/token",
        "POST /markdown(/raw)?",
        "POST .*/attestations/bulk-list",
        f"POST {REPO}/releases/generate-notes",
    ],
    # A read whose answer repeats the token that it checks, and so must not be stored.
    "RETURNS_A_TOKEN": ["POST /applications/{client_id}/token"],
    # Only prose says that their links are signed.
    "TEMPORARY_URL": ["GET .*/copilot/metrics/reports/.*"],
    # Only prose says that these stop at a fixed size, or number of files, commits or events.
    "MAY_BE_CUT_SHORT": [
        f"GET {REPO}/(compare/{{basehead}}|commits/{{ref}}|contents(/{{path}})?)",
        f"GET {REPO}/pulls/{{pull_number}}/(commits|files)",
        f"GET {REPO}/readme(/{{dir}})?",
        "GET (/(networks|repos)/{owner}/{repo}|/orgs/{org})?/events",
        "GET /users/{username}/(received_)?events(/.*)?",
    ],
    # Their 429 is about the cost of the one request. Elsewhere it is a rate limit.
    "MAY_SHED_LOAD": [f"GET {REPO}/commits(/{{ref}})?"],
}

# The budgets that `GET /rate_limit` names beside `core`. The first match holds.
BUDGETS: dict[str, str] = {
    "GET /search/code": "code_search",
    "GET /search/.*": "search",
    "POST /app-manifests/{code}/conversions": "integration_manifest",
    "POST .*/actions/runners/registration-token": "actions_runner_registration",
    f"POST {REPO}/dependency-graph/snapshots": "dependency_snapshots",
    f"GET {REPO}/dependency-graph/sbom": "dependency_sbom",
    "GET /(orgs/{org}|enterprises/{enterprise})/audit-log": "audit_log",
    ".* /scim/.*": "scim",
}

# Limits that only prose states, as constants of `quota.rs`.
QUOTAS: dict[str, str] = {
    "POST /orgs/{org}/invitations|PUT /orgs/{org}/memberships/{username}": "ORG_INVITATIONS",
    f"PUT {REPO}/collaborators/{{username}}": "REPOSITORY_INVITATIONS",
    f"POST {REPO}/code-scanning/sarifs": "SARIF_UPLOADS",
    "GET /(orgs/{org}|enterprises/{enterprise})/audit-log": "AUDIT_LOG_QUERIES",
    "POST /credentials/revoke": "REVOCATIONS",
}

# Parameters that may hold slashes, though they are not marked `x-multi-segment`.
SLASHED: dict[str, str] = {
    f".* {REPO}/(issues/{{issue_number}}/)?labels/{{name}}": "name",
    ".*/packages/{package_type}/{package_name}.*": "package_name",
}

# Fields that the description requires, and a field that GitHub takes in place of them all.
SUBSTITUTES: dict[str, tuple[list[str], str]] = {
    f"POST {REPO}/pulls/{{pull_number}}/comments": (["commit_id", "path"], "in_reply_to"),
    f"PUT {REPO}/branches/{{branch}}/protection": (["contexts"], "checks"),
}

# Routes that GitHub serves and common clients use, but that the description leaves out. Each is a
# GET, and takes the facts of the one beside it.
UNDESCRIBED: dict[str, str] = {
    f"{REPO}/contents": f"{REPO}/contents/{{path}}",
    f"{REPO}/git/refs": f"{REPO}/git/matching-refs/{{ref}}",
    f"{REPO}/git/refs/{{ref}}": f"{REPO}/git/ref/{{ref}}",
    f"{REPO}/statuses/{{ref}}": f"{REPO}/commits/{{ref}}/statuses",
    f"{REPO}/tarball": f"{REPO}/tarball/{{ref}}",
    f"{REPO}/zipball": f"{REPO}/zipball/{{ref}}",
}

# Another spelling of `compare/{basehead}`.
DROPPED = f"GET {REPO}/compare/{{base}}...{{head}}"

# Fields whose value is signed, or expires, without the answer's ETag having to change.
TEMPORARY_FIELDS = {"download_url", "download_links", "bundle_url", "temp_download_token"}
CUT_SHORT_FIELDS = {"truncated", "incomplete_results"}

# What the prose of an operation that notifies says, also where it lacks `triggersNotification`.
NOTIFYING_PROSE = r"triggers \[?notifications|Creating content too quickly"

# The GraphQL schema marks nothing. These are the counterparts of the REST operations that notify.
NOTIFYING_MUTATIONS = """
    addBlockedBy addComment addDiscussionComment addPullRequestReview addPullRequestReviewComment
    addPullRequestReviewThread addPullRequestReviewThreadReply addSubIssue createDiscussion
    createIssue createPullRequest mergePullRequest removeBlockedBy removeSubIssue
    reprioritizeSubIssue requestReviews revertPullRequest submitPullRequestReview
""".split()

# The end of our corrections.

KEYWORDS = (
    "type format required nullable enum default minimum maximum minLength maxLength minItems maxItems"
).split()
COMBINATORS = ("oneOf", "anyOf", "allOf")


@dataclass
class Operation:
    method: str
    path: str
    spec: Json
    document: Json

    def matches(self, pattern: str) -> bool:
        return re.fullmatch(pattern, f"{self.method} {self.path}") is not None

    def corrections(self, table: dict[str, str]) -> list[str]:
        return [value for pattern, value in table.items() if self.matches(pattern)]

    def resolve(self, node: Json) -> Json:
        while "$ref" in node:
            _, _, kind, name = node["$ref"].split("/")
            node = self.document["components"][kind][name]
        return node

    def parameters(self) -> list[Json]:
        return [self.resolve(parameter) for parameter in self.spec.get("parameters", [])]

    def successes(self) -> dict[int, Json]:
        """The answers that are not errors. 301, 304 and 307 can come from any route."""
        responses = sorted(self.spec["responses"].items())
        return {
            int(status): self.resolve(response)
            for status, response in responses
            if status.startswith("2") or status in ("302", "303")
        }

    def template(self) -> str:
        """The path, with `{+name}` for a parameter that may hold slashes, as in RFC 6570."""
        marked = [p["name"] for p in self.parameters() if p.get("x-multi-segment")]
        path = self.path
        for name in marked + self.corrections(SLASHED):
            path = path.replace(f"{{{name}}}", f"{{+{name}}}")
        assert path.count("{+") <= 1, path
        assert all(re.fullmatch(r"[^{}]*|{[^{}]+}", part) for part in path.split("/")), path
        return path

    def answer_fields(self) -> set[str]:
        """The name of every field of a successful answer, at any depth."""
        pending = [json_schema(response) or {} for response in self.successes().values()]
        seen: set[int] = set()
        names: set[str] = set()
        while pending:
            schema = self.resolve(pending.pop())
            if schema and id(schema) not in seen:
                seen.add(id(schema))
                names.update(schema.get("properties", {}))
                pending.extend(children(schema))
        return names

    def flags(self) -> list[str]:
        successes, fields, is_get = self.successes(), self.answer_fields(), self.method == "GET"
        answer = self.resolve(json_schema(successes.get(200, {})) or {})
        described = {
            "NOTIFIES": self.spec.get("x-github", {}).get("triggersNotification")
            or re.search(NOTIFYING_PROSE, self.spec.get("description", "")),
            "ONLY_READS": is_get,
            "RETURNS_A_TOKEN": False,
            "UPLOAD": "servers" in self.spec,
            "FREE": self.path == "/rate_limit",
            "TEMPORARY_URL": fields & TEMPORARY_FIELDS,
            "MAY_BE_COMPUTING": is_get and 202 in successes,
            "EMPTY_LIST_IS_204": is_get and 204 in successes and answer.get("type") == "array",
            "EXISTS_IS_303": 303 in successes,
            "MAY_BE_CUT_SHORT": is_get and fields & CUT_SHORT_FIELDS,
            "MAY_SHED_LOAD": False,
        }
        return [
            flag
            for flag, holds in described.items()
            if holds or any(map(self.matches, FLAGS.get(flag, [])))
        ]

    def page_sizes(self) -> tuple[int, int] | None:
        for parameter in self.parameters():
            if parameter["name"] == "per_page":
                # Most state their largest size only in prose.
                stated = re.search(r"\(max (\d+)\)", parameter.get("description", ""))
                largest = parameter["schema"].get("maximum", int(stated[1]) if stated else 100)
                return parameter["schema"].get("default", 30), largest
        return None


def children(schema: Json) -> Iterator[Json]:
    yield from schema.get("properties", {}).values()
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            yield schema[key]
    for key in COMBINATORS:
        yield from schema.get(key, [])


def allow_substitute(schema: Json, fields: list[str], substitute: str) -> int:
    """Changes each object that requires `fields`, and returns how many there were."""
    changed = sum(allow_substitute(child, fields, substitute) for child in children(schema))
    if set(fields) <= set(schema.get("required", [])) and substitute in schema["properties"]:
        schema["required"] = [name for name in schema["required"] if name not in fields]
        schema["anyOf"] = [{"required": fields}, {"required": [substitute]}]
        changed += 1
    return changed


def json_schema(message: Json) -> Json | None:
    content: dict[str, Json] = message.get("content", {})
    for media_type in ("application/json", "application/scim+json"):
        if media_type in content:
            return content[media_type].get("schema")
    return None


def fetch(package: str, *names: str) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        command = ["npm", "pack", "--silent", "--ignore-scripts", package]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        with tarfile.open(next(Path(folder).iterdir())) as archive:
            files = [archive.extractfile(f"package/{name}") for name in names]
            return [file.read().decode() for file in files if file]


def operations_of(documents: list[Json]) -> list[Operation]:
    """Every operation, from the first document that has it, in the order that the core searches."""
    found: dict[tuple[str, str], Operation] = {}
    for document in documents:
        for path, methods in document["paths"].items():
            for method, spec in methods.items():
                key = method, re.sub("{.*?}", "{}", path)
                found.setdefault(key, Operation(method.upper(), path, spec, document))
    for path, like in UNDESCRIBED.items():
        model = found["get", re.sub("{.*?}", "{}", like)]
        kept_parameters = [
            p for p in model.parameters() if p["in"] != "path" or f"{{{p['name']}}}" in path
        ]
        spec = {**model.spec, "parameters": kept_parameters}
        found["get", re.sub("{.*?}", "{}", path)] = Operation("GET", path, spec, model.document)
    flagged = [pattern for patterns in FLAGS.values() for pattern in patterns]
    for pattern in [*flagged, *BUDGETS, *QUOTAS, *SLASHED, DROPPED]:
        assert any(op.matches(pattern) for op in found.values()), f"nothing matches {pattern}"
    for pattern, (fields, substitute) in SUBSTITUTES.items():
        (body,) = [json_schema(op.spec["requestBody"]) for op in found.values() if op.matches(pattern)]
        assert allow_substitute(body or {}, fields, substitute), f"{pattern} does not need {fields}"
    kept = [op for op in found.values() if not op.matches(DROPPED)]
    return sorted(kept, key=lambda op: (op.template().lower().split("/"), op.method))


def table_row(op: Operation) -> str:
    row = f'route({op.method.title()}, "{op.template()}", &{list(op.successes())})'
    if flags := op.flags():
        row += f".with({' | '.join(flags)})"
    if sizes := op.page_sizes():
        row += f".paged{sizes}"
    if budgets := op.corrections(BUDGETS):
        row += f'.drawing_on("{budgets[0]}")'
    if quotas := op.corrections(QUOTAS):
        row += f".limited_by(&{quotas[0]})"
    return f"    {row},\n"


def table(operations: list[Operation]) -> str:
    mutations = "".join(f'    "{name}",\n' for name in sorted(NOTIFYING_MUTATIONS))
    return f"""\
//! Generated by `.ci/generate-routes.py`: change that, not this. The facts are from
//! `{OPENAPI}` and `{GRAPHQL}`, both under the MIT licence.

use super::quota::*;
use super::route::Verb::*;
use super::route::*;

/// Sorted by the segments of the path in lower case, which the search relies on.
#[rustfmt::skip]
pub(super) static ROUTES: &[Route] = &[
{"".join(map(table_row, operations))}];

/// The GraphQL mutations that notify people.
pub const NOTIFYING_MUTATIONS: &[&str] = &[
{mutations}];
"""


class Schemas:
    """Strips schemas of their prose, and collects the named ones that they refer to."""

    def __init__(self, documents: list[Json]) -> None:
        self.sources: Json = {}
        for document in reversed(documents):
            self.sources.update(document["components"]["schemas"])
        self.named: Json = {}

    def strip(self, schema: Json) -> Json:
        if "$ref" in schema:
            name = schema["$ref"].rsplit("/", 1)[1]
            if name not in self.named:
                # Reserved first, since a schema may refer to itself.
                self.named[name] = {}
                self.named[name] = self.strip(self.sources[name])
            return {"$ref": name}
        facts = {key: schema[key] for key in KEYWORDS if key in schema}
        if "properties" in schema:
            facts["properties"] = [[k, self.strip(v)] for k, v in schema["properties"].items()]
        if "items" in schema:
            facts["items"] = self.strip(schema["items"])
        if (others := schema.get("additionalProperties")) is False:
            facts["closed"] = True
        elif others is not None:
            facts["additionalProperties"] = {} if others is True else self.strip(others)
        for key in COMBINATORS:
            if key in schema:
                facts[key] = [self.strip(part) for part in schema[key]]
        return facts

    def content(self, message: Json) -> Json:
        if (schema := json_schema(message)) is not None:
            return {"mediaType": "application/json", "schema": self.strip(schema)}
        return {"mediaType": next(iter(message.get("content", {})), None)}

    def operation(self, op: Operation) -> Json:
        facts: Json = {
            "id": op.spec["operationId"],
            "parameters": [
                {
                    "name": parameter["name"],
                    "inPath": parameter["in"] == "path",
                    "required": parameter.get("required", False),
                    "schema": self.strip(parameter["schema"]),
                }
                for parameter in op.parameters()
                if parameter["in"] in ("path", "query")
            ],
            "responses": [
                {"status": status, **self.content(response)}
                for status, response in op.successes().items()
            ],
        }
        if body := op.resolve(op.spec.get("requestBody", {})):
            facts["body"] = {"required": body.get("required", False), **self.content(body)}
        return facts


def rest_schemas(documents: list[Json], operations: list[Operation]) -> str:
    schemas = Schemas(documents)
    by_route = {f"{op.method} {op.template()}": schemas.operation(op) for op in operations}
    return json.dumps({"operations": by_route, "schemas": schemas.named}, separators=(",", ":"))


def graphql_schema(source: str) -> str:
    bare = re.sub(r'""".*?"""', "", source, flags=re.DOTALL)
    bare = re.sub(r'@deprecated\(\s*reason:\s*"(?:[^"\\]|\\.)*"\s*\)', "@deprecated", bare)
    for name in NOTIFYING_MUTATIONS:
        assert re.search(rf"^  {name}\(", bare, flags=re.MULTILINE), f"no mutation {name}"
    return "".join(f"{line.strip()}\n" for line in bare.splitlines() if line.strip())


def write_compressed(path: Path, text: str) -> None:
    # Versions of zlib differ in their output, so a file is left alone if its content is the same.
    if not path.exists() or gzip.decompress(path.read_bytes()).decode() != text:
        path.write_bytes(gzip.compress(text.encode(), mtime=0))


def main() -> None:
    # Enterprise Cloud is served by the same host, and adds routes such as the audit log.
    *sources, rest_licence = fetch(
        OPENAPI, "generated/api.github.com.json", "generated/ghec.json", "LICENSE"
    )
    sdl, graphql_licence = fetch(GRAPHQL, "schema.graphql", "LICENSE.md")
    documents = [json.loads(source) for source in sources]
    operations = operations_of(documents)

    TABLE.write_text(table(operations))
    write_compressed(DESCRIPTION / "rest.json.gz", rest_schemas(documents, operations))
    write_compressed(DESCRIPTION / "schema.graphql.gz", graphql_schema(sdl))
    notice = (
        "ghpace's table of routes and its schemas are derived from these two packages.\n\n"
        f"{OPENAPI}\n\n{rest_licence.strip()}\n\n{GRAPHQL}\n\n{graphql_licence.strip()}\n"
    )
    for crate in ("core", "cli"):
        (ROOT / crate / "NOTICE").write_text(notice)
    print(f"Wrote {len(operations)} routes.")


if __name__ == "__main__":
    main()
