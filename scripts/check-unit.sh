#!/usr/bin/env bash
# Checks the systemd unit without loading it: its syntax, and how exposed it leaves the machine.
set -euo pipefail
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

worst_exposure=20 # of 100

have systemd-analyze || install_packages systemd
make_scratch
unit=$scratch/dnsfloor.service
sed -E "s|^(Exec[A-Za-z]+=)dnsfloor|\1$root/bin/dnsfloor|" "$root/cmd/dnsfloor/dnsfloor.service" >"$unit"

# It exits 0 on an unknown key or a bad value, and only complains.
if ! complaints=$(systemd-analyze verify "$unit" 2>&1) || grep -q dnsfloor <<<"$complaints"; then
	die "cannot accept the systemd unit: $complaints"
fi
systemd-analyze security --offline=true --threshold="$worst_exposure" "$unit" | tail -n 1
