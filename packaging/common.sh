# The start of deb.sh, rpm.sh and tarball.sh, which source this file.
set -euo pipefail
umask 022
output=$(realpath -m "${1:-.}")
mkdir -p "$output"
cd "$(dirname "$0")/.."
version=$(node -p 'require("./package.json").version')
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
