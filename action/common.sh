# shellcheck shell=bash
# What the steps of action.yml share. They run under macOS's bash 3.2 too.
set -euo pipefail

# Everything that lasts only for the job goes here.
# shellcheck disable=SC2034
root=$RUNNER_TEMP/ghpace

# The message must quote no input, which could hold a workflow command.
fail() {
    echo "::error title=ghpace::$1"
    exit 1
}

# is_on NAME VALUE
is_on() {
    case $(tr '[:upper:]' '[:lower:]' <<< "$2") in
        true) return 0 ;;
        false | '') return 1 ;;
        *) fail "The input $1 is true or false." ;;
    esac
}

# Of stdin.
sha256() {
    if command -v sha256sum > /dev/null; then sha256sum; else shasum -a 256; fi | cut -c 1-64
}
