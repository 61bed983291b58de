"""Makes issues, each with a comment. Like most such scripts, it keeps no state and sends again after a 502."""

import json
import os
import sys
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen


def post(path: str, **body: str) -> Any:
    url = f"{os.environ['GITHUB_API_URL']}/repos/acme/web/{path}"
    request = Request(url, json.dumps(body).encode(), {"Authorization": f"token {os.environ['GH_TOKEN']}"})
    while True:
        try:
            return json.load(urlopen(request))
        except HTTPError as error:
            if error.code != 502:
                raise


for row in range(int(sys.argv[1])):
    number = post("issues", title=f"Row {row}")["number"]
    post(f"issues/{number}/comments", body=f"About row {row}")
