#!/usr/bin/env bash
# Refuses a journal that may lack some of an earlier run's writes.
# shellcheck source-path=SCRIPTDIR
. "$GITHUB_ACTION_PATH/action/common.sh"

if [[ $RESTORED_KEY = *-in-use ]]; then
    fail "Another run has this journal, or ended without saving it, so its writes could be sent twice. \
Once it has ended and you have checked them on GitHub, run: gh cache delete $RESTORED_KEY"
elif [ -n "$FOUND_KEY" ] && [ -z "$RESTORED_KEY" ]; then
    fail "The journal is kept, but could not be restored. Run the job again."
elif [ -z "$RESTORED_KEY" ]; then
    echo "No journal of this name is kept, so this run starts afresh."
fi
