#!/usr/bin/env bash
# Makes build/valkey-server a link to Valkey, which the benchmarks compare with. It comes from conda-forge.
set -euo pipefail
cd "$(dirname "$0")/.."
[ ! -e build/valkey-server ] || exit 0
source packaging/toolchain.sh

if program=$(type -P valkey-server) || { program=$(conda_packages valkey valkey-server)/bin/valkey-server && [ -x "$program" ]; }; then
  mkdir -p build
  ln -sfn "$program" build/valkey-server
else
  echo "setup: continuing without Valkey, so the benchmarks will leave out its rows."
fi
