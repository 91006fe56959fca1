#!/usr/bin/env bash
# Usage: binaries.sh FOLDER
# Puts a Node and the three compiled addons into FOLDER, which is laid out like a checkout. They run on glibc 2.28
# and later, whatever this machine has. The checkout's own addons are neither used nor changed.
set -euo pipefail
shopt -s inherit_errexit
app=$1
cd "$(dirname "$0")/.."
source packaging/toolchain.sh

tools=$(toolchain)
prefix=$(echo "$tools"/bin/*-conda-linux-gnu-g++)
prefix=${prefix%g++}
too_new() { node packaging/too-new.js "${prefix}readelf" "$@"; }

# The builds from nodejs.org are portable. A distribution's own Node is not, so conda-forge's takes its place.
node_prefix=$(node -p 'path.resolve(process.execPath, "../..")')
if [ ! -e "$node_prefix/include/node/common.gypi" ] || ! too_new "$node_prefix/bin/node" >/dev/null; then
  node_prefix=$(conda_packages node "nodejs=$(node -p 'parseInt(process.versions.node)')")
fi
node=$node_prefix/bin/node
# conda keeps libuv's headers one folder higher.
uv_headers=$node_prefix/include/node
[ -e "$uv_headers/uv.h" ] || uv_headers=$node_prefix/include

# RHEL 8's libstdc++ is older than this compiler's, so each addon has a private copy of the parts that it uses.
# 64 KiB is the largest page size in use, and a file that is aligned for it loads with any smaller one.
export CC=${prefix}gcc CXX=${prefix}g++ AR=${prefix}ar
export LDFLAGS="-static-libstdc++ -Wl,--exclude-libs,ALL -Wl,-z,max-page-size=65536"
unset CFLAGS CXXFLAGS CPPFLAGS CPATH LIBRARY_PATH

# Shows a build's output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) && return
  echo "$output"
  return 1
}

# The compiler records its own folder as a place to look for libraries, where on a node anybody might put some.
keep() {
  "$tools/bin/patchelf" --remove-rpath "${@:2}"
  too_new "${@:2}"
  cp "${@:2}" "$1"
  rm -rf "$1/work"
}

compile_sqlite() {
  echo "package: building SQLite for Node $("$node" --version), which can take two minutes"
  mkdir -p "$1/work"
  cp -r node_modules/better-sqlite3/{package.json,binding.gyp,deps,src} "$1/work"
  CPATH=$uv_headers JOBS=max npm_config_nodedir=$node_prefix quietly npm run build-release --prefix "$1/work"
  keep "$1" "$1/work/build/Release/better_sqlite3.node"
}

compile_addons() {
  echo "package: building the native addons"
  quietly cmake -S . -B "$1/work" -DCMAKE_BUILD_TYPE=Release -DCMAKE_PREFIX_PATH="$tools" -DUV_INCLUDE="$uv_headers" \
    -DCMAKE_JS_INC="$PWD/node_modules/node-addon-api;$node_prefix/include/node"
  quietly cmake --build "$1/work" --parallel "$(nproc)"
  keep "$1" "$1"/work/{host,rdma}.node
}

add_node() {
  local library
  install -D "$node" "$app/node/bin/node"
  # conda's Node finds its libraries beside itself.
  while read -r library; do
    install -D -m 644 -t "$app/node/lib" "$library"
  done < <(ldd "$node" | sed -n 's|.* => \(.*/bin/\.\./lib/.*\) (0x.*|\1|p')
  for licence in "$node_prefix"/{LICENSE,share/doc/nodejs/LICENSE,share/doc/nodejs/copyright}; do
    if [ -e "$licence" ]; then install -m 644 "$licence" "$app/node/LICENSE" && return; fi
  done
  echo "package: this Node comes without its licence file. Add it before you pass the package on." >&2
}

checksums() { find "$@" -type f -exec sha256sum {} + | sort; }
common="$tools $("$node" --version) $(checksums packaging/{binaries.sh,too-new.js})"
sqlite=$(cached sqlite "$common $(checksums node_modules/better-sqlite3/{deps,src})" compile_sqlite)
addons=$(cached addons "$common $(checksums CMakeLists.txt native node_modules/node-addon-api/*.h)" compile_addons)

install -D -m 644 -t "$app/build/Release" "$addons"/{host,rdma}.node
install -D -m 644 -t "$app/node_modules/better-sqlite3/build/Release" "$sqlite/better_sqlite3.node"
add_node
