#!/usr/bin/env bash
# Installs the programs that these tests run. ntfy comes from conda-forge, and goes into build/ntfy.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/packages.sh

install_packages interop
[ -x build/ntfy/bin/ntfy ] && exit
if ! command -v micromamba >/dev/null; then
  echo "Install micromamba. These tests get ntfy from conda-forge." >&2
  exit 1
fi
micromamba create --quiet --yes --prefix "$PWD/build/ntfy" --override-channels --channel conda-forge ntfy
