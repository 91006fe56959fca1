#!/usr/bin/env bash
# Installs and builds whatever is missing or out of date.
#
#   setup.sh          Sets up enough to run the programs.
#   setup.sh --lab    Also sets up the lab.
#   setup.sh --bench  Also installs the programs that the benchmarks compare with.
#   setup.sh --test   Does all of that, and installs the tools that the tests use.
#
# --deb, --rpm and --tarball set up what that package needs. The package's own script compiles the addons.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/packages.sh
exec >&2

for_package=false
case "$*" in
  "") jobs=(build) ;;
  --lab) jobs=(build rdma lab) ;;
  --deb | --rpm | --tarball) jobs=(build "${1#--}") for_package=true ;;
  --bench) jobs=(build rdma bench) ;;
  --test) jobs=(build rdma lab deb rpm bench test) ;;
  *)
    echo "usage: npm run setup [-- --lab | --deb | --rpm | --tarball | --bench | --test]"
    exit 2
    ;;
esac

IFS=. read -r major minor _ <<<"$(node -p process.versions.node)"
if ((major < 20 || (major == 20 && minor < 19))); then
  echo "rdma-chat needs Node 20.19 or later, and this is $(node --version). See https://nodejs.org/en/download"
  exit 1
fi

if $for_package; then
  install_packages "${jobs[@]}"
elif ! install_packages "${jobs[@]}" rdma; then
  have_packages "${jobs[@]}" || exit 1
  echo "setup: continuing without those packages. TCP will work, but RDMA may not."
fi

# Only a checkout has a lock file. An installed package comes with its JavaScript built, unless it came from git
# with install scripts off.
if [ -e package-lock.json ] || [ ! -e dist/src/packed-daemon/main.js ]; then
  wanted=$(cksum package*.json)
  if [ "$wanted" != "$(cat node_modules/.setup 2>/dev/null)" ]; then
    echo "setup: installing npm packages"
    # `npm ci` would delete the compiled SQLite addon, so use `npm install`.
    npm install --ignore-scripts --no-save --include=dev --no-audit --no-fund --loglevel=error
    echo "$wanted" >node_modules/.setup
  fi
  node_modules/.bin/tsc
  [ dist/src/packed-daemon/main.js -nt dist/.tsbuildinfo ] || node_modules/.bin/rolldown -c >/dev/null
fi
$for_package || bash scripts/compile.sh

[[ " ${jobs[*]} " != *" bench "* ]] || bash scripts/valkey.sh
case "$*" in
  --lab) bash lab/kernel.sh >/dev/null ;;
  --test) [ -n "${RDMA_LAB_ADDRESS:-}" ] || bash lab/kernel.sh siw >/dev/null ;;
esac
