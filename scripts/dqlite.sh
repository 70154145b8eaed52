#!/usr/bin/env bash
# Provides libdqlite: the system's if it is new enough, else a static library in
# the cache, built from Debian's source package or from dqlite's own release.
set -euo pipefail
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

oldest=1.18.2 # go-dqlite does not compile against anything older
debian_suite=forky
release=1.18.7
prefix=$DNSFLOOR_CACHE/dqlite

# Every build starts here, so this is where a missing Go is best explained.
need_go() {
	local version
	version=$(cd / && GOTOOLCHAIN=local go env GOVERSION 2>/dev/null) || true
	at_least "${version#go}" 1.21 ||
		die "cannot build without Go 1.21 or newer on PATH: install it from https://go.dev/dl/ and run this again"
}

need_libraries() {
	have cc && pkg-config --exists libuv liblz4 sqlite3 2>/dev/null && return
	install_packages gcc libc6-dev pkgconf libuv1-dev liblz4-dev libsqlite3-dev
}

need_autotools() {
	have make && have autoreconf && have automake && have libtoolize && have xz && return
	install_packages make autoconf automake libtool xz-utils
}

provided() {
	[[ -f $prefix/lib/libdqlite.a ]] || pkg-config --atleast-version="$oldest" dqlite
}

# from_debian fetches with a source list of its own, so it needs no root and
# leaves the machine's apt as it is. apt checks the archive's signature.
from_debian() {
	local mirror keyring=/usr/share/keyrings/debian-archive-keyring.gpg
	have apt-get && [[ -f $keyring ]] && mirror=$(debian_mirror) || return
	say "Fetching dqlite's source package from Debian $debian_suite"
	mkdir -p apt/lists/partial apt/cache
	echo "deb-src [signed-by=$keyring] $mirror $debian_suite main" >apt/sources.list
	local apt=(apt-get -qq -o "Dir::Etc::sourcelist=$PWD/apt/sources.list" -o Dir::Etc::sourceparts=/dev/null
		-o "Dir::State::lists=$PWD/apt/lists" -o "Dir::Cache=$PWD/apt/cache")
	quietly "${apt[@]}" update &&
		quietly "${apt[@]}" source --download-only dqlite &&
		tar -xf dqlite_*.orig.tar.?z -C source --strip-components=1
}

from_release() {
	say "Fetching dqlite $release from its own release"
	download "https://github.com/canonical/dqlite/archive/refs/tags/v$release.tar.gz" release.tar.gz &&
		tar -xf release.tar.gz -C source --strip-components=1
}

build() {
	provided && return
	need_autotools
	make_scratch
	cd "$scratch"
	mkdir source
	from_debian || from_release || die "cannot fetch dqlite's source: install libdqlite $oldest or newer and run this again"
	say "Building libdqlite into $prefix"
	cd source
	quietly autoreconf --install
	quietly ./configure --prefix=/ --libdir=/lib --includedir=/include --enable-static --disable-shared --with-pic
	quietly make -j"$(nproc)" install DESTDIR="$scratch/installed"
	rm -rf "$prefix"
	mv "$scratch/installed" "$prefix"
}

need_go
need_libraries
provided || locked dqlite build
