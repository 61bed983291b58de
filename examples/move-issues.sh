#!/bin/sh
# Makes three issues in OWNER/REPO, each with a comment. Under `ghpace exec --journal`, it can be stopped and run again.
set -eu
for title in "Crash on start" "Slow search" "Typo in the footer"; do
    number=$(gh api "repos/$1/issues" -f title="$title" --jq .number)
    gh api "repos/$1/issues/$number/comments" -f body="Moved from the old tracker." --silent
    echo "#$number $title"
done
