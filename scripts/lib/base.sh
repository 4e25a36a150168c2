# Paths and messages. Every script sources this first.
set -euo pipefail

repo=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# Not under $HOME: servers refuse to run as root, and other users cannot read root's home.
dev_dir=${RIVET_DEV_DIR:-/var/tmp/rivet-dev-$(id -u)}

say() { echo "${0##*/}: $*" >&2; }
die() { say "$@"; exit 1; }
have() { command -v "$1" >/dev/null; }
is_root() { [ "$(id -u)" = 0 ]; }

(umask 022 && mkdir -p "$dev_dir")
# We run programs from it, and anyone could have made a directory with its name.
[ -O "$dev_dir" ] || die "$dev_dir belongs to another user; set RIVET_DEV_DIR"
dev_dir=$(cd "$dev_dir" && pwd)
