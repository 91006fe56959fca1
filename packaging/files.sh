#!/usr/bin/env bash
# Usage: files.sh FOLDER
# Writes the files that all three packages hold into FOLDER, which stands for /usr.
set -euo pipefail
umask 022
usr=$(realpath -m "$1")
cd "$(dirname "$0")/.."
app=$usr/lib/rdma-chat
docs=$usr/share/doc/rdma-chat
node=$app/node/bin/node

add_programs() {
  local program
  mkdir -p "$app" "$usr/bin"
  cp -r --parents package.json bin dist/src systemd "$app"
  node packaging/runtime-files.js | tar --create --null --files-from - | tar --extract --no-same-owner --directory "$app"
  bash packaging/binaries.sh "$app"
  for program in $(basename -s .js bin/*.js); do
    sed -i "1s|/usr/bin/env node|/usr/lib/rdma-chat/node/bin/node|" "$app/bin/$program.js"
    chmod +x "$app/bin/$program.js"
    ln -s "../lib/rdma-chat/bin/$program.js" "$usr/bin/$program"
  done
  install -D -m 644 -t "$usr/lib/systemd/system" systemd/*.service
  install -D -m 644 -t "$usr/lib/systemd/user" systemd/user/*.service
}

add_completion() { "$node" "$app/bin/rdma-chat.js" completion "$1" | install -D -m 644 /dev/stdin "$usr/share/$2"; }

add_documents() {
  add_completion bash bash-completion/completions/rdma-chat
  add_completion zsh zsh/site-functions/_rdma-chat
  add_completion fish fish/vendor_completions.d/rdma-chat.fish
  "$node" packaging/man-pages.js "$app" "$usr/share/man"
  install -D -m 644 LICENSE "$docs/copyright"
  [ ! -e "$app/node/LICENSE" ] || mv "$app/node/LICENSE" "$docs/LICENSE.node"
  cp -r docs README.md CONTRIBUTING.md "$docs"
}

add_programs
add_documents
mkdir -p "$usr/share/rdma-chat"
cp -r packaging/{ansible,monitoring} "$usr/share/rdma-chat"
chmod -R u+w,go=u,go-w "$usr"
