// Command dnsfloor keeps a Kubernetes cluster's DNS alive as the cluster grows,
// shrinks and loses machines. It is both the daemon and its command line.
package main

import (
	"os"

	"github.com/dnsfloor/dnsfloor/internal/cli"
	"github.com/dnsfloor/dnsfloor/internal/daemon"
)

func main() {
	ctx, env := cli.Process()
	env.Daemon = daemon.Run
	os.Exit(cli.Run(ctx, os.Args[1:], env))
}
