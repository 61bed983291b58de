"""Makes a branch, a commit and a pull request, merges it, and prints what it then reads back."""

import json
import os

from github import Auth, Github, InputGitTreeElement


def main() -> None:
    auth = Auth.Token(os.environ["GH_TOKEN"])
    url = os.environ["GITHUB_API_URL"]
    with Github(base_url=url, auth=auth, seconds_between_requests=0, seconds_between_writes=0) as client:
        repository = client.get_repo("acme/web")
        base = repository.get_branch(repository.default_branch)
        branch = repository.create_git_ref("refs/heads/fix/typo", base.commit.sha)

        parent = repository.get_git_commit(branch.object.sha)
        readme = InputGitTreeElement("README.md", "100644", "blob", content="Hello\n")
        tree = repository.create_git_tree([readme], parent.tree)
        branch.edit(repository.create_git_commit("Greet", tree, [parent]).sha)
        repository.create_file("docs/notes.md", "Add notes", "Notes\n", branch="fix/typo")

        pull = repository.create_pull(base=base.name, head="fix/typo", title="Fix a typo", body="")
        pull.add_to_labels("docs")
        seen = {
            "commits": [commit.commit.message for commit in pull.get_commits()],
            "files": [file.filename for file in pull.get_files()],
            "labels": [label.name for label in pull.get_labels()],
            "merged": pull.merge().merged,
            "readme": repository.get_readme().decoded_content.decode(),
        }
        print(json.dumps(seen))


main()
