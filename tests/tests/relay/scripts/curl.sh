# Prints how many labels there are, then makes one with each name given.
set -eu
api() { curl --silent --fail --header "Authorization: Bearer $GH_TOKEN" "$@"; }
labels=${GITHUB_API_URL:-https://api.github.com}/repos/acme/web/labels

page="$labels?per_page=100"
while [ -n "$page" ]; do
  api --dump-header head "$page"
  page=$(sed -n 's/^link:.*<\([^>]*\)>; rel="next".*/\1/Ip' head)
done | grep -o '"name":' | wc -l
for name; do
  api --data "{\"name\":\"$name\"}" --output /dev/null "$labels"
done
