# shellcheck shell=sh
# The environment in which dnsfloor is built and tested. The Makefile and the
# scripts source it; do the same before running go by hand:
#
#   . scripts/env.sh

# Downloads and builds of what the project depends on, shared by all checkouts.
export DNSFLOOR_CACHE="${DNSFLOOR_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/dnsfloor}"

# Any Go from 1.21 on fetches this one by itself.
export GOTOOLCHAIN=go1.27.3

# libsqlite3 makes go-dqlite use the SQLite that libdqlite is linked with.
export GOFLAGS="-tags=libsqlite3 -trimpath -buildvcs=false"

# These folders exist only where the system's libdqlite is missing or too old.
export CGO_CFLAGS="-O2 -g -I$DNSFLOOR_CACHE/dqlite/include"
export CGO_LDFLAGS="-L$DNSFLOOR_CACHE/dqlite/lib -ldqlite -luv -llz4 -lsqlite3"

# KUBERNETES, if it is set, picks the version that the tests run on.
dnsfloor_tools="${KUBERNETES:+$DNSFLOOR_CACHE/kubernetes-$KUBERNETES/bin:}$DNSFLOOR_CACHE/bin"
case "$PATH" in
"$dnsfloor_tools":*) ;;
*) export PATH="$dnsfloor_tools:$PATH" ;;
esac
unset dnsfloor_tools
