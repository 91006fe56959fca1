#!/usr/bin/env bash
# Usage: build.sh COMMIT FOLDER
# Builds a release from git, with its own dependencies and its own build scripts. The folder appears
# only when the build is complete, and a second builder waits for the first.
set -euo pipefail
commit=$1 folder=$2
cd "$(dirname "$0")/../.."
checkout=$PWD
# Some tests run the release as another user.
umask 022

exec 9>"$folder.lock"
flock 9
[ ! -d "$folder" ] || exit 0

echo "release: building $commit in $folder (once)"
partial=$folder.partial
rm -rf "$partial"
mkdir "$partial"
trap 'rm -rf "$partial"' EXIT
git archive "$commit" | tar -x --no-same-owner --no-same-permissions -C "$partial"
cd "$partial"
npm ci --prefix "$partial" --ignore-scripts --include=dev --prefer-offline --no-audit --no-fund --loglevel=error
npm run --prefix "$partial" --silent build

# Compiling takes minutes, so binaries that this checkout made from the same sources are copied.
# The release's compile.sh then checks them, and builds whatever is missing or stale.
sqlite=node_modules/better-sqlite3
binary=$sqlite/build/Release/better_sqlite3.node
sqlite_version() { node -p 'require(process.argv[1]).version' "$1/$sqlite/package.json"; }
if [ -e "$checkout/$binary" ] && [ "$(sqlite_version "$checkout")" = "$(sqlite_version "$partial")" ]; then
  install -D "$checkout/$binary" "$binary"
fi
if [ -e "$checkout/build/inputs" ] && [ -e "$checkout/build/Release/host.node" ] &&
  cmp -s CMakeLists.txt "$checkout/CMakeLists.txt" && diff -r native "$checkout/native" >/dev/null; then
  install -D -t build/Release "$checkout"/build/Release/*.node
  # The first line of this record is the folder that was built. The rest are the checksums of the sources.
  { pwd && tail -n +2 "$checkout/build/inputs"; } >build/inputs
fi
bash scripts/compile.sh

cd "$checkout"
mv "$partial" "$folder"
