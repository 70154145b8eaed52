#!/bin/sh
# lay-out-charm.sh FOLDER builds the charm's files, apart from its metadata.
# Both charmcraft and "make charm" run it, from the top of the repository.
set -eu
. scripts/env.sh

CGO_ENABLED=0 go build -ldflags '-s -w' -o "$1/dispatch" ./cmd/dnsfloor-charm
install -m 644 -t "$1" LICENSE docs/monitoring/alerts.yaml docs/monitoring/dashboard.json
