#!/usr/bin/env bash
# Usage: copy-sources.sh FOLDER
# Copies the files that a fresh clone would have, including changes that are not committed yet.
set -euo pipefail
mkdir -p "$1"
tar --create --directory "$(dirname "$0")/.." --anchored --exclude=./{.git,build,dist,node_modules,'*.deb','*.rpm','*.tgz','rdma-chat-*.tar.gz'} . |
  tar --extract --no-same-owner --directory "$1"
