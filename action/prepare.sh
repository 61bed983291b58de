#!/usr/bin/env bash
# Chooses the folders that are kept between runs, and their keys in Actions' cache.
# shellcheck source-path=SCRIPTDIR
. "$GITHUB_ACTION_PATH/action/common.sh"

output() {
    echo "$1=$2" >> "$GITHUB_OUTPUT"
}

# An entry cannot be replaced, so each save has a new key, and a restore takes the newest with its prefix.
keys() {
    local prefix
    prefix=ghpace-$1-$(printf %s "$2" | sha256 | cut -c 1-16)-
    output "$1-prefix" "$prefix"
    output "$1-key" "$prefix$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT-$RANDOM$RANDOM"
}

if [ -n "$INPUT_JOURNAL" ]; then
    [ "$HAS_SCRIPT" = true ] || fail "The input journal needs the input run: only then is it saved after a failure."
    # An entry is found only by the path that it was saved from, and only a relative one is the same on every runner.
    journal=.ghpace-journal
    rm -rf "$journal"
    mkdir "$journal"
    echo '*' > "$journal/.gitignore"
    output journal "$journal"
    keys journal "$INPUT_JOURNAL"
fi

# A store that the workflow names, such as a Redis, is left to it.
store=$root/store/store.sqlite
if is_on cache "$INPUT_CACHE" && [ "${GHPACE_STORE:-$store}" = "$store" ]; then
    # An earlier use of the action in this job has left a newer one.
    [ -d "$root/store" ] || output restores-store true
    mkdir -p "$root/store"
    echo "GHPACE_STORE=$store" >> "$GITHUB_ENV"
    output store "$root/store"
    keys store "$GITHUB_WORKFLOW/$GITHUB_JOB"
fi
