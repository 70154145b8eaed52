name: dnsfloor
title: dnsfloor
summary: Keeps enough DNS replicas in a Kubernetes cluster
description: |
  dnsfloor keeps a Kubernetes cluster's DNS alive as the cluster grows, shrinks
  and loses machines. It records the control nodes, works out how many CoreDNS
  replicas there must be, and holds that floor under CoreDNS's autoscaler.

  To start:

      sudo dnsfloor cluster bootstrap
      sudo k8s config | sudo dnsfloor connect --kubeconfig -
      sudo dnsfloor resize
license: Apache-2.0
adopt-info: dnsfloor
base: core24
confinement: strict
grade: stable

platforms:
  amd64:
  arm64:

apps:
  daemon:
    command: bin/run-daemon
    daemon: simple
    restart-condition: on-failure
    # Far enough apart that systemd never gives up on it.
    restart-delay: 3s
    # Time to hand over the leadership of dqlite and the Kubernetes Lease.
    stop-timeout: 45s
    plugs: [network, network-bind]
  dnsfloor:
    command: bin/dnsfloor
    completer: share/bash-completion/completions/dnsfloor
    plugs: [home, network]

hooks:
  configure:
    plugs: [network, network-bind]

parts:
  # Ubuntu 24.04's own libdqlite is too old for go-dqlite.
  dqlite:
    plugin: autotools
    source: https://github.com/canonical/dqlite.git
    source-tag: v1.18.7
    source-depth: 1
    autotools-configure-parameters: [--prefix=/usr, --enable-static, --disable-shared, --with-pic]
    build-packages: [pkgconf, libuv1-dev, liblz4-dev, libsqlite3-dev]
    stage-packages: [libuv1t64, liblz4-1, libsqlite3-0]
    prime: [usr/lib/*/lib*.so.*, usr/share/doc/*/copyright]

  dnsfloor:
    after: [dqlite]
    plugin: nil
    source: .
    build-snaps: [go]
    build-packages: [gcc, git]
    override-build: |
      version=$(git describe --tags --always --dirty)
      craftctl set version="$version"
      . scripts/env.sh
      CGO_CFLAGS="$CGO_CFLAGS -I$CRAFT_STAGE/usr/include" CGO_LDFLAGS="-L$CRAFT_STAGE/usr/lib $CGO_LDFLAGS" \
        go build -ldflags "-s -w -X github.com/dnsfloor/dnsfloor/internal/server.Version=$version" \
        -o bin/dnsfloor ./cmd/dnsfloor
      snap/local/lay-out bin/dnsfloor "$CRAFT_PART_INSTALL"
