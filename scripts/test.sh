#!/usr/bin/env bash
# `npm test`: every check. Arguments go to Vitest.
set -euo pipefail
cd "$(dirname "$0")/.."

bash scripts/setup.sh --test
npm run --silent lint
npm run --silent typecheck
exec node_modules/.bin/vitest run "$@"
