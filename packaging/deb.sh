#!/usr/bin/env bash
# deb.sh [FOLDER]: packs the built checkout, and the Node that built it, into a Debian package. Prints its path.
# Debian 12's own Node is too old, and SQLite's addon fits one version of Node only.
set -euo pipefail
umask 022
output=$(realpath -m "${1:-.}")
cd "$(dirname "$0")/.."

if [ ! -e build/Release/rdma.node ]; then
  echo "The RDMA addon is not built, and the package would be without RDMA. Run: npm run setup -- --deb" >&2
  exit 1
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
tree=$work/debian/rdma-chat
home=/usr/lib/rdma-chat
app=$tree$home
docs=$tree/usr/share/doc/rdma-chat
version=$(node -p 'require("./package.json").version')
architecture=$(dpkg --print-architecture)

add_node() {
  local node prefix library licence
  node=$(node -p process.execPath)
  prefix=${node%/*/*}
  install -D "$node" "$app/node/bin/node"
  # conda's Node finds its libraries beside itself. Those of the system become dependencies.
  while read -r library; do
    install -D -m 644 -t "$app/node/lib" "$library"
  done < <(ldd "$node" | sed -n 's|.* => \(.*/bin/\.\./lib/.*\) (0x.*|\1|p')
  for licence in "$prefix"/{LICENSE,share/doc/nodejs/LICENSE,share/doc/nodejs/copyright}; do
    if [ -e "$licence" ]; then install -D -m 644 "$licence" "$docs/LICENSE.node" && return; fi
  done
  echo "deb: this Node comes without its licence file. Add it before you pass the package on." >&2
}

add_programs() {
  local program
  mkdir -p "$app" "$tree/usr/bin"
  cp -r --parents package.json bin dist/src systemd build/Release/{host,rdma}.node "$app"
  node packaging/runtime-files.js | tar --create --null --files-from - | tar --extract --directory "$app"
  for program in $(basename -s .js bin/*.js); do
    sed -i "1s|/usr/bin/env node|$home/node/bin/node|" "$app/bin/$program.js"
    chmod +x "$app/bin/$program.js"
    ln -s "../lib/rdma-chat/bin/$program.js" "$tree/usr/bin/$program"
  done
  install -D -m 644 -t "$tree/lib/systemd/system" systemd/*.service
  install -D -m 644 -t "$tree/usr/lib/systemd/user" systemd/user/*.service
}

add_completion() { "$app/node/bin/node" "$app/bin/rdma-chat.js" completion "$1" | install -D -m 644 /dev/stdin "$2"; }

add_documents() {
  add_completion bash "$tree/usr/share/bash-completion/completions/rdma-chat"
  add_completion zsh "$tree/usr/share/zsh/vendor-completions/_rdma-chat"
  add_completion fish "$tree/usr/share/fish/vendor_completions.d/rdma-chat.fish"
  node packaging/man-pages.js "$tree/usr/share/man"
  install -D -m 644 LICENSE "$docs/copyright"
  cp -r docs "$docs"
  cp README.md CONTRIBUTING.md "$docs"
}

libraries_of() {
  (cd "$work" && dpkg-shlibdeps -O --warnings=0 --ignore-missing-info "$@") | sed 's/^shlibs:Depends=//'
}

add_control() {
  local depends recommends
  mkdir "$tree/DEBIAN"
  echo "Source: rdma-chat" >"$work/debian/control"
  depends=$(libraries_of "$app/node/bin/node" "$app/build/Release/host.node" \
    "$app/node_modules/better-sqlite3/build/Release/better_sqlite3.node")
  # Not Depends: a login node without these still chats over TCP, and may have no mirror to get them from.
  recommends=$(libraries_of "$app/build/Release/rdma.node" | grep -oE 'lib(rdmacm|ibverbs)[^,]*' | paste -sd,)
  cat >"$tree/DEBIAN/control" <<CONTROL
Package: rdma-chat
Version: $version
Architecture: $architecture
Maintainer: ${DEBFULLNAME:-rdma-chat} <${DEBEMAIL:-root@localhost}>
Installed-Size: $(du -sk --apparent-size "$tree" | cut -f1)
Depends: $depends
Recommends: ${recommends//,/, }, ibverbs-providers
Section: net
Priority: optional
Description: serverless chat and messaging for RDMA clusters
 A daemon for every node, and a command for people and scripts.
 It carries its own Node $(node -p process.versions.node), and needs no compiler.
CONTROL
  install -t "$tree/DEBIAN" packaging/debian/{postinst,prerm,postrm}
  (cd "$tree" && find lib usr -type f -exec md5sum {} + >DEBIAN/md5sums)
}

add_programs
add_node
add_documents
add_control
chmod -R u+w,go=u,go-w "$tree"
mkdir -p "$output"
package=$output/rdma-chat_${version}_$architecture.deb
dpkg-deb --root-owner-group -Zzstd -z3 --build "$tree" "$package" >/dev/null
echo "$package"
