#!/usr/bin/env bash
# `npm run bench` runs this. It installs whatever the chosen benchmarks need, and then runs them.
set -euo pipefail
cd "$(dirname "$0")/.."

bash scripts/setup.sh --bench
if node dist/bench/needs-lab.js "$@"; then bash scripts/setup.sh --lab; fi
exec node dist/bench/main.js "$@"
