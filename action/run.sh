#!/usr/bin/env bash
# Runs the user's script, and returns only once all that it started has ended, so that no write
# follows the saving of the journal.
# shellcheck source-path=SCRIPTDIR
. "$GITHUB_ACTION_PATH/action/common.sh"

journal=${JOURNAL_FOLDER:+$PWD/$JOURNAL_FOLDER/journal}
[ -z "$journal" ] || export JOURNAL_FILE=$journal
script=$root/script.sh
printf '%s\n' "$INPUT_RUN" > "$script"
unset INPUT_RUN JOURNAL_FOLDER

# To cancel, the runner signals this process alone, and kills it after 10 s. ghpace lets a write in flight finish.
end_group() {
    trap '' INT TERM
    kill -TERM -- "-$group" 2> /dev/null || return 0
    for _ in {1..60}; do
        kill -0 -- "-$group" 2> /dev/null || return 0
        sleep 0.1
    done
    kill -KILL -- "-$group" 2> /dev/null || true
}

# ghpace does not read JOURNAL_FILE by itself.
warn_of_unused_journal() {
    if [ -n "$journal" ] && [ ! -e "$journal" ]; then
        echo "::warning title=ghpace::No journal was written, so a re-run would repeat any writes. Pass --journal \"\$JOURNAL_FILE\"."
    fi
}

set -m
bash --noprofile --norc -e -o pipefail "$script" &
group=$!
set +m
trap 'exit 130' INT TERM
trap 'end_group; warn_of_unused_journal' EXIT
wait "$group"
