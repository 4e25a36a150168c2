# Ways to install a tool. They chain with && because `set -e` is off under a caller's `if`.

# exclusively COMMAND...: runs an installer, one at a time across checkouts.
exclusively() (
	umask 022
	flock 9 && "$@" >&2
) 9>"$dev_dir/install.lock"

as_root() {
	if is_root; then "$@"; else sudo "$@"; fi
}

# conda_install NAME SPEC...: installs into $dev_dir/NAME.
conda_install() {
	say "installing ${*:2}"
	micromamba create --quiet --yes --prefix "$dev_dir/$1" --override-channels --channel conda-forge "${@:2}"
}

# apt_install PACKAGE [SERVICE]: installs a package, and keeps its service from starting now or at boot.
apt_install() (
	have apt-get || die "cannot install $1 without apt-get"
	say "installing $1"
	policy=/usr/sbin/policy-rc.d
	if [ ! -e $policy ]; then
		trap 'as_root rm -f $policy' EXIT
		printf '#!/bin/sh\nexit 101\n' | as_root install -m 755 /dev/stdin $policy || exit
	fi
	as_root apt-get update -qq &&
		as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$1" &&
		if [ -n "${2:-}" ]; then as_root update-rc.d "$2" disable; fi
)

# use_venv REQUIREMENTS: puts a Python environment with those packages first on PATH.
use_venv() {
	# Named by content, so that checkouts with different pins do not disturb each other.
	local venv
	venv=$dev_dir/venv-$(sha256sum <"$1" | cut -c1-12)
	exclusively install_venv "$venv" "$1"
	PATH=$venv/bin:$PATH
}

install_venv() {
	[ ! -e "$1/complete" ] || return 0
	say "installing ${2#"$repo"/}"
	{ python3 -c 'import ensurepip' 2>/dev/null || apt_install python3-venv; } &&
		python3 -m venv --clear "$1" &&
		"$1/bin/pip" install --quiet --disable-pip-version-check --requirement "$2" &&
		touch "$1/complete"
}
