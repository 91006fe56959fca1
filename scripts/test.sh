#!/usr/bin/env bash
# Sets up whatever is missing, and runs tests.
#
#   test.sh              `npm test`: the linter, the type checker and the everyday tests
#   test.sh --long       `npm run test:long`: the long fault, package and interoperability tests
#   test.sh ARGUMENT...  the tests that these arguments to Vitest choose, whether they are long or not
set -euo pipefail
cd "$(dirname "$0")/.."

bash scripts/setup.sh --test
if [ "${1:-}" = --long ]; then
  set -- --project 'long-*' "${@:2}"
elif [ $# = 0 ]; then
  npm run --silent lint
  npm run --silent typecheck
  set -- --project '!long-*'
fi
exec node_modules/.bin/vitest run "$@"
