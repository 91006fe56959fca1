#!/usr/bin/env bash
# Compiles SQLite's addon and our own, if they are missing or out of date.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/packages.sh
exec >&2

# With relative paths, every copy of the project can share ccache's results.
if [ -d /usr/lib/ccache ]; then export PATH=/usr/lib/ccache:$PATH CCACHE_BASEDIR=${CCACHE_BASEDIR:-$PWD}; fi

need_compiler() {
  have_packages build && return
  have_packages build rdma || print_install_commands
  exit 1
}

# Shows a build's output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) && return
  echo "$output"
  return 1
}

# The addon loads only in the major version of Node that it was built for.
sqlite_works() { node -e 'new (require("better-sqlite3"))(":memory:")' 2>/dev/null; }

compile_sqlite() {
  need_compiler
  echo "setup: building SQLite for Node $(node --version), which can take two minutes"
  local prefix folder
  prefix=$(node -p 'path.resolve(process.execPath, "../..")')
  folder=$(node -p 'path.dirname(require.resolve("better-sqlite3/package.json"))')
  (
    # Use this Node's own headers, so that nothing is downloaded. conda keeps libuv's headers one folder higher.
    if [ -e "$prefix/include/node/common.gypi" ]; then
      export npm_config_nodedir=$prefix
      [ -e "$prefix/include/node/uv.h" ] || export CPATH=$prefix/include${CPATH:+:$CPATH}
    fi
    # Running the script by name works even if npm's install scripts are turned off.
    JOBS=max quietly npm run install --prefix "$folder"
  )
}

addon_inputs() {
  pwd
  uname -m
  ls /usr/include/rdma/rdma_cma.h /usr/include/infiniband/verbs.h 2>/dev/null || true
  find CMakeLists.txt native -type f -exec cksum {} + | sort
}

compile_addons() {
  need_compiler
  echo "setup: building the native addons"
  # Remove CMake's cache, which remembers the old folder and the libraries that were missing.
  rm -f build/CMakeCache.txt
  CMAKE_BUILD_PARALLEL_LEVEL=$(nproc) quietly npm run build:native
  echo "$inputs" >build/inputs
  if [ ! -e build/Release/rdma.node ]; then
    echo "Built for TCP only: the development files of RDMA or of Node (uv.h) are missing."
    have_packages rdma || print_install_commands
    echo "Then add RDMA with: npm run setup --prefix '$PWD'"
  fi
}

# npm passes --own-only during an install, because it builds SQLite itself, possibly at the same time.
[ "${1:-}" = --own-only ] || sqlite_works || compile_sqlite

inputs=$(addon_inputs)
if [ "$inputs" != "$(cat build/inputs 2>/dev/null)" ] || [ ! -e build/Release/host.node ] ||
  { [ ! -e build/Release/rdma.node ] && have_packages rdma; }; then
  compile_addons
fi
