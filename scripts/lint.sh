#!/bin/sh
# Usage: lint.sh BUILD_FOLDER   checks all C, Python, JavaScript and shell
#        lint.sh --format       formats the C
set -eu

action=${1:?usage: lint.sh BUILD_FOLDER | --format}
cd "$(dirname "$0")/.."

# on_files 'PATTERN...' COMMAND...: runs the command on the matching files that git does not ignore.
on_files() {
    patterns=$1
    shift
    echo "== $1" >&2
    # shellcheck disable=SC2086 # each word is a pattern, and globbing is off
    git ls-files -z --cached --others --exclude-standard -- $patterns | xargs -0 -r "$@"
}

set -f
git rev-parse --git-dir >/dev/null
if [ "$action" = --format ]; then
    on_files '*.c *.h' clang-format -i
    exit
fi

status=0
on_files '*.c *.h' clang-format --dry-run --Werror || status=1
on_files '*.py' flake8 || status=1
on_files '*.py :!tests' mypy --strict --cache-dir "$action/mypy" || status=1
on_files '*.sh .ci/run' shellcheck || status=1
on_files web/tsconfig.json tsc --project || status=1
modules=${OA_PEERS:-$action/peers}/lint/node_modules
export NODE_PATH="$modules" PATH="$modules/.bin:$PATH"
on_files 'web/*.js tests/browser/*.mjs' eslint --config web/eslint.config.cjs || status=1
echo "== clang-tidy" >&2
python3 -B scripts/tidy.py "$action" || status=1
exit $status
