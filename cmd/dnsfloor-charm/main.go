// Dnsfloor-charm is the charm's dispatch program, which Juju runs for every hook and action.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/dnsfloor/dnsfloor/internal/charm"
	"github.com/dnsfloor/dnsfloor/internal/charm/juju"
)

func main() {
	hook, err := juju.Current(os.Getenv)
	if err == nil {
		err = charm.Dispatch(context.Background(), hook)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}
