#!/usr/bin/env bash
# pack-snap.sh FILE VERSION packs bin/dnsfloor as a snap without snapcraft.
set -euo pipefail
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

base_glibc=2.39 # core24's
snap=$DNSFLOOR_CACHE/snap-pack/usr/bin/snap

# Installing snapd would start it, and packing needs only its command.
unpack_snapd() {
	[[ -x $snap ]] && return
	have apt-get || die "cannot pack a snap without the snap command: install snapd"
	make_scratch
	cd "$scratch"
	say "Unpacking the snap command from the snapd package"
	unpack_packages unpacked snapd || die "cannot download snapd: run 'apt-get update' and try again"
	mv unpacked "$DNSFLOOR_CACHE/snap-pack"
}

# add_libraries copies the libraries that the binary needs, apart from the C library, which the base has.
add_libraries() {
	local needed
	ldd bin/dnsfloor | awk '$2 == "=>" && $1 !~ /^(lib(c|m|dl|rt|pthread|resolv)\.so|.*ld-linux)/ { print $3 }' |
		xargs install -D -m 644 -t "$1/lib"
	needed=$(objdump --private-headers bin/dnsfloor "$1"/lib/* | sed -n 's/.* GLIBC_\([0-9.]*\)$/\1/p' | sort --version-sort | tail -n 1)
	at_least "$base_glibc" "$needed" ||
		die "cannot pack a binary that needs glibc $needed, as core24 has $base_glibc: use snapcraft, or an older system"
}

have mksquashfs || install_packages squashfs-tools
if have snap; then
	snap=snap
else
	locked snap-pack unpack_snapd
fi

file=$(realpath --canonicalize-missing "$1")
umask 022
make_scratch
cd "$root"
prime=$scratch/prime
snap/local/lay-out bin/dnsfloor "$prime"
add_libraries "$prime"
install -D -m 755 -t "$prime/meta/hooks" snap/hooks/*
go run ./scripts/metadata snap snapcraft.yaml "$prime" "$2"

# It exits 0 on a missing command or an unknown interface, and only complains.
if ! complaints=$("$snap" pack --check-skeleton "$prime" 2>&1) || [[ -n $complaints ]]; then
	die "cannot pack the snap: $complaints"
fi
mkdir -p "$(dirname "$file")"
quietly "$snap" pack --compression=lzo --filename="$file" "$prime"
say "Packed $1"
