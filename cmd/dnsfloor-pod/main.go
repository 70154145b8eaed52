// Command dnsfloor-pod is dnsfloor for the pods of the Helm chart, whose image has it
// as "dnsfloor". It has no dqlite, and builds without cgo.
package main

import (
	"os"

	"github.com/dnsfloor/dnsfloor/internal/cli"
)

func main() {
	ctx, env := cli.Process()
	os.Exit(cli.RunInPod(ctx, os.Args[1:], env))
}
