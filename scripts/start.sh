#!/usr/bin/env bash
# `npm start` runs this. It starts the demo on this machine or, with --lab, over Soft-RoCE in an emulated guest.
set -euo pipefail
cd "$(dirname "$0")/.."

in_lab=false
flags=()
for flag in "$@"; do
  if [ "$flag" = --lab ]; then in_lab=true; else flags+=("$flag"); fi
done

if $in_lab; then
  bash scripts/setup.sh --lab
  exec node dist/lab/main.js --guests 1 --on 1 -- node bin/rdma-chat.js demo --transport rdma "${flags[@]}"
fi
bash scripts/setup.sh
exec node bin/rdma-chat.js demo "${flags[@]}"
