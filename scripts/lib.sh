# shellcheck shell=bash
# What the scripts that provide dependencies have in common.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck source=scripts/env.sh
. "$root/scripts/env.sh"

say() { printf '==> %s\n' "$*" >&2; }

die() {
	printf 'Error: %s\n' "$*" >&2
	exit 1
}

have() { command -v "$1" >/dev/null; }

# at_least HAVE WANT compares two dotted versions.
at_least() { [[ -n $1 ]] && printf '%s\n' "$2" "$1" | sort --version-sort --check=quiet; }

# locked NAME COMMAND... runs a command or function while no other run holds NAME.
locked() {
	local name=$1
	shift
	mkdir -p "$DNSFLOOR_CACHE/locks"
	(
		if ! flock --nonblock 9; then
			say "Waiting for another run that is providing $name"
			flock 9
		fi
		"$@" 9>&-
	) 9>"$DNSFLOOR_CACHE/locks/$name"
}

# make_scratch sets $scratch to a folder that goes when this (sub)shell ends.
# It is inside the cache, so a finished result moves into place atomically.
make_scratch() {
	mkdir -p "$DNSFLOOR_CACHE"
	scratch=$(mktemp -d "$DNSFLOOR_CACHE/scratch.XXXXXX")
	trap 'rm -rf "$scratch"' EXIT
}

# quietly COMMAND... shows a command's output only if it fails.
quietly() {
	local output
	output=$("$@" 2>&1) && return
	printf '%s\n' "$output" | tail -n 40 >&2
	return 1
}

# checksum_of NAME prints the pinned checksum of an address or of a conda package.
checksum_of() {
	awk -v name="$1" '$2 == name { print $1; found = 1 } END { exit !found }' "$root/scripts/checksums" ||
		die "cannot fetch $1: scripts/checksums has no line for it"
}

# download URL FILE leaves the file only if it has its pinned checksum.
download() {
	local sum
	sum=$(checksum_of "$1") || return
	have curl || install_packages curl ca-certificates
	curl --fail --silent --show-error --location --retry 3 --connect-timeout 20 --output "$2.part" "$1" || return
	"sha$((${#sum} * 4))sum" --check --status <<<"$sum  $2.part" || die "cannot trust $1: it does not match its line in scripts/checksums"
	mv "$2.part" "$2"
}

# install_packages PACKAGE... installs those Debian packages that are missing.
install_packages() {
	have apt-get || die "cannot install $*: this system has no apt-get; install their equivalents and run this again"
	local package missing=() sudo=()
	for package; do
		[[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
			missing+=("$package")
	done
	((${#missing[@]})) || return 0
	if ((EUID)); then
		have sudo || die "cannot install packages without root: have root run 'apt-get install ${missing[*]}'"
		sudo=(sudo)
	fi
	say "Installing system packages: ${missing[*]}"
	# One unreachable source fails the update, yet the install may well succeed.
	"${sudo[@]}" apt-get -qq update || true
	quietly "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
		apt-get -qq -o DPkg::Lock::Timeout=300 install --yes --no-install-recommends "${missing[@]}" ||
		die "cannot install ${missing[*]}"
}

# unpack_packages FOLDER PACKAGE... puts the files of Debian packages in a folder, and installs nothing.
# It downloads into the working directory.
unpack_packages() {
	local folder=$1 file
	shift
	if ! apt-get -qq download "$@" &>/dev/null; then
		apt-get -qq update || true # a new machine has no lists, and an old one stale ones
		quietly apt-get -qq download "$@" || return
	fi
	for file in ./*.deb; do
		dpkg-deb --extract "$file" "$folder" || return
	done
}

# debian_mirror prints where this machine gets Debian's main archive from.
debian_mirror() {
	# shellcheck disable=SC2016 # apt expands it
	apt-get indextargets --no-release-info --format '$(REPO_URI)' 'Created-By: Packages' 'Component: main' |
		grep -E '/debian/?$' | head -n 1
}
