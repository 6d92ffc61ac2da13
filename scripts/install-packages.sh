#!/bin/sh
# Usage: install-packages.sh SECTION...
# Installs what is missing from those sections of packages.txt. Without apt, names it and fails.
set -eu

# Prints "package probe" for each package of the sections.
listed() {
    awk -v wanted=" $* " '
        /^\[/ { chosen = index(wanted, " " substr($1, 2, length($1) - 2) " "); next }
        chosen && /^[a-z0-9]/ { print $1, $2 }' "$(dirname "$0")/packages.txt"
}

has_apt() {
    command -v apt-get && command -v dpkg-query
} >/dev/null

probe() {
    case $1 in
    "") ;;
    *.pc) pkg-config --exists "${1%.pc}" ;;
    *.h) echo "#include <$1>" | "${CC:-cc}" -E - ;;
    *) command -v "$1" ;;
    esac
} >/dev/null 2>&1

# Prints the packages that are absent. One that another installed package provides is present.
missing() {
    if has_apt; then
        installed=$(dpkg-query -W -f '${db:Status-Status} ${Package} ${Provides}\n' |
            sed -n 's/^installed//p' | tr ',\n' '  ')
    fi
    listed "$@" | while read -r package sign; do
        if has_apt; then
            case " $installed " in *" $package "*) ;; *) printf ' %s' "$package" ;; esac
        elif ! probe "$sign"; then
            printf ' %s (%s)' "$package" "$sign"
        fi
    done
}

packages=$(missing "$@")
[ -n "$packages" ] || exit 0

if ! has_apt; then
    echo "Install this system's equivalents of these Debian packages, then try again:$packages" >&2
    exit 1
elif [ "$(id -u)" = 0 ]; then
    echo "Installing missing packages:$packages" >&2
    set -- env
elif command -v sudo >/dev/null; then
    echo "Installing missing packages with sudo, which may ask for your password:$packages" >&2
    set -- sudo env
else
    echo "Packages are missing, and there is no sudo. As root, run: apt-get install$packages" >&2
    exit 1
fi

# One broken source of the user's own need not stop us: if it matters, the install says so.
"$@" apt-get update -qq >&2 || true
# shellcheck disable=SC2086 # each word is a package
"$@" DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends $packages >&2
