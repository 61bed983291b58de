"""Reads what is real, writes, and reads back what it wrote. Prints what it saw."""

import json
import os

from github import Auth, Github, GithubException


def main() -> None:
    client = Github(auth=Auth.Token(os.environ["GH_TOKEN"]), seconds_between_requests=0, seconds_between_writes=0)
    repository = client.get_repo("acme/web")
    try:
        repository.create_label("bug", "d73a4a")
    except GithubException:
        repository.get_label("bug").edit("bug", "d73a4a")

    made = repository.create_issue("Move the docs")
    made.create_comment("Soon")
    made.add_to_labels("bug")
    repository.get_issue(1).edit(state="closed")

    repository.create_git_ref("refs/heads/docs", repository.get_branch("main").commit.sha)
    readme = repository.get_contents("README.md", ref="docs")
    assert not isinstance(readme, list)
    repository.update_file(readme.path, "Greet", readme.decoded_content + b"Hello\n", readme.sha, branch="docs")
    pull = repository.create_pull("main", "docs", title="Docs")

    changed, real = repository.get_contents("README.md", ref="docs"), repository.get_issue(1)
    assert not isinstance(changed, list)
    seen = {
        "comments": [comment.body for comment in repository.get_issue(made.number).get_comments()],
        "real": [real.title, real.state],
        "readme": changed.decoded_content.decode(),
        "pull": repository.get_pull(pull.number).title,
    }
    print(json.dumps(seen))


main()
