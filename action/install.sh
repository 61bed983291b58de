#!/usr/bin/env bash
# Puts a release of ghpace on the PATH, and the shim if it is asked for.
# shellcheck source-path=SCRIPTDIR
. "$GITHUB_ACTION_PATH/action/common.sh"

version=${INPUT_VERSION:-$(sed -n 's/^version = "\(.*\)".*/\1/p' "$GITHUB_ACTION_PATH/Cargo.toml")}
version=${version#v}
[[ $version =~ ^[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.]+)?$ ]] || fail "The input version is that of a release, such as 1.2.3."

format=tar.gz program=ghpace
case $RUNNER_OS-$RUNNER_ARCH in
    Linux-X64) target=x86_64-unknown-linux-gnu ;;
    Linux-ARM64) target=aarch64-unknown-linux-gnu ;;
    macOS-ARM64) target=aarch64-apple-darwin ;;
    Windows-X64) target=x86_64-pc-windows-msvc format=zip program=ghpace.exe ;;
    *) fail "No release is built for $RUNNER_OS on $RUNNER_ARCH." ;;
esac
name=ghpace-v$version-$target
archive=$name.$format
url=${INPUT_DOWNLOAD_URL:-$GITHUB_SERVER_URL/$ACTION_REPOSITORY/releases/download/v$version}

download() {
    curl --fail --silent --show-error --location --globoff --retry 3 --max-time 300 --output "$1" --url "${url%/}/$1" ||
        fail "Cannot download $1. Check the inputs version and download-url."
}

mkdir -p "$root/download" "$root/bin"
cd "$root/download"
download "$archive"
expected=$(tr -d '[:space:]' <<< "$INPUT_SHA256" | tr A-F a-f)
if [ -z "$expected" ]; then
    download SHA256SUMS
    expected=$(awk -v name="$archive" '$2 == name { print $1 }' SHA256SUMS)
fi
[ "$(sha256 < "$archive")" = "$expected" ] || fail "$archive does not have the checksum that is given for it."

if [ "$format" = zip ]; then unzip -qo "$archive"; else tar -xzf "$archive"; fi
mv -f "$name/$program" "$root/bin"
echo "$root/bin" >> "$GITHUB_PATH"
"$root/bin/ghpace" --version

if is_on shim "$INPUT_SHIM"; then
    # With these, it goes beside the program, and leaves nothing in the home of a runner that is used again.
    HOME=$root XDG_DATA_HOME=$RUNNER_TEMP "$root/bin/ghpace" shim install > /dev/null
fi
