"""With the library named first: prints how many labels there are, then makes one with each other name."""

import importlib
import json
import os
import re
import sys
import urllib.request
from typing import Any

LABELS = "https://api.github.com/repos/acme/web/labels"
HEADERS = {"Authorization": f"Bearer {os.environ['GH_TOKEN']}"}


def ask(library: str, url: str, body: dict[str, str] | None = None) -> tuple[Any, str]:
    """Returns the answer and its Link header."""
    if library == "urllib":
        data = json.dumps(body).encode() if body else None
        with urllib.request.urlopen(urllib.request.Request(url, data, HEADERS)) as answer:
            return json.load(answer), answer.headers.get("Link", "")
    method = "POST" if body else "GET"
    answer = importlib.import_module(library).request(method, url, json=body, headers=HEADERS, timeout=None)
    answer.raise_for_status()
    return answer.json(), answer.headers.get("Link", "")


def main(library: str, names: list[str]) -> None:
    count, pages = 0, [f"{LABELS}?per_page=100"]
    while pages:
        labels, link = ask(library, pages[0])
        count, pages = count + len(labels), re.findall(r'<(https://api\.github\.com/[^>]*)>; rel="next"', link)
    print(count)
    for name in names:
        ask(library, LABELS, {"name": name})


main(sys.argv[1], sys.argv[2:])
