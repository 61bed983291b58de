"""Prints how many labels there are, then makes one with each name given."""

import os
import sys

from github import Auth, Github


def main(names: list[str]) -> None:
    auth = Auth.Token(os.environ["GH_TOKEN"])
    url = os.environ.get("GITHUB_API_URL", "https://api.github.com")
    agent = os.environ.get("USER_AGENT", "PyGithub/Python")
    with Github(base_url=url, auth=auth, per_page=100, user_agent=agent) as client:
        repository = client.get_repo("acme/web")
        print(len(list(repository.get_labels())))
        for name in names:
            repository.create_label(name, "ffffff")


main(sys.argv[1:])
