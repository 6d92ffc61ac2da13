#!/bin/sh
# Usage: fresh-debian.sh FOLDER [TARGET...]
# Shows that a newcomer needs only git and make: makes a minimal Debian 12 system in FOLDER, clones
# the committed project into it, and there runs `make demo`, then `make test`, or else the targets.
# A FOLDER from an earlier run is used again. Needs root, and a Debian 12 host for its apt sources.
set -eu

root=$(realpath -m "${1:?usage: fresh-debian.sh FOLDER [TARGET...]}")
shift
[ $# -gt 0 ] || set -- demo test
cd "$(dirname "$0")/.."

refuse() {
    echo "fresh-debian.sh: $1" >&2
    exit 2
}

# Whatever is mounted or started under this ends with it.
isolated() {
    unshare --mount --pid --fork --kill-child "$@"
}

# Like any real system it has /proc, and terminals, which some tests open.
inside() {
    isolated --root="$root" --mount-proc env -i HOME=/root PATH=/usr/sbin:/usr/bin:/sbin:/bin \
        sh -c 'mount -t devpts devpts /dev/pts && exec "$@"' sh "$@"
}

bootstrap() {
    [ -z "$(ls -A "$root" 2>/dev/null)" ] || refuse "$root is not empty, and is no finished root"
    # shellcheck disable=SC2016 # apt expands it
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Codename: bookworm' | head -n 1)
    [ -n "$mirror" ] || refuse "apt knows no source of Debian 12 (bookworm); try apt-get update"
    isolated debootstrap --variant=minbase --include=git,make bookworm "$root" "$mirror"
    apt-config dump Acquire >"$root/etc/apt/apt.conf.d/50host"
    # The root shares the host's network, so an installed server must not start by itself.
    printf '#!/bin/sh\nexit 101\n' >"$root/usr/sbin/policy-rc.d"
    chmod +x "$root/usr/sbin/policy-rc.d"
    touch "$root/.bootstrapped"
}

[ "$(id -u)" = 0 ] || refuse "run this as root"
scripts/install-packages.sh fresh
[ -e "$root/.bootstrapped" ] || bootstrap

git bundle create --quiet "$root/project.bundle" HEAD
[ -d "$root/project" ] || inside git -c advice.detachedHead=false clone --quiet /project.bundle /project
inside git -C /project fetch --quiet /project.bundle HEAD
inside git -C /project checkout --quiet FETCH_HEAD
for target; do
    printf '\n==== make %s\n' "$target"
    inside make -C /project --no-print-directory "$target"
done
