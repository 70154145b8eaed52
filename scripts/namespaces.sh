#!/usr/bin/env bash
# Provides what the runs in network namespaces need: chaos and the benchmarks.
set -euo pipefail
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

PATH=$PATH:/usr/sbin:/sbin
{ have ip && have nft; } || install_packages iproute2 nftables
"$root/scripts/tools.sh" etcd kube-apiserver kube-controller-manager
