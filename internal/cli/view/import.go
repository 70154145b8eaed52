package view

import (
	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/cli/console"
	"github.com/dnsfloor/dnsfloor/internal/english"
)

// Imported shows what an import changed, or would.
func Imported(c *console.Console, imported api.Imported) {
	for _, one := range imported.Changes {
		c.Linef("%s", change(one))
	}
	listed, control := english.Count(imported.Listed, "node"), english.Count(imported.ControlNodes, "control node")
	switch {
	case !imported.Changed:
		c.Linef("No change: %s lists %s, and the record has %s.", imported.System, listed, control)
	case imported.DryRun:
		c.Linef("Nothing was changed. %s lists %s, and the record would have %s.", imported.System, listed, control)
	default:
		c.Linef("Imported %s from %s. The record has %s.", listed, imported.System, control)
	}
}
