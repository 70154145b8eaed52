package cli

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestTheSnapGivesThePipeForAList(t *testing.T) {
	r := connectedRig(t)
	r.env["SNAP_NAME"], r.env["SNAP_COMMON"] = "dnsfloor", r.dir
	sunbeam, k8sd, file := filepath.Join(r.dir, "openstack/control.socket"), filepath.Join(r.dir, "k8sd/control.socket"), filepath.Join(r.dir, "my nodes")
	r.run("node", "import", sunbeam).fails(exitFailure, "sudo curl -sS --unix-socket "+sunbeam+" http://localhost/1.0/nodes | sudo dnsfloor node import -")
	r.run("resize", "--nodes-from", k8sd).fails(exitFailure, k8sd+" http://localhost/1.0/k8sd/cluster | sudo dnsfloor resize --nodes-from -")
	r.run("deploy", "--nodes-from", file).fails(exitFailure, "cat '"+file+"' | sudo dnsfloor deploy --nodes-from -")
}

func TestOnlyOneThingComesFromStandardInput(t *testing.T) {
	for _, flag := range []string{"--manifest", "--kubeconfig"} {
		newRig(t).run("deploy", "--nodes-from", "-", flag, "-").fails(exitUsage, "only one of --nodes-from and "+flag)
	}
}

func TestSunbeamsFilesAreNotTakenForAManifest(t *testing.T) {
	for _, command := range []string{"deploy", "explain"} {
		for text, advice := range map[string]string{
			"core:\n  software: {}\nfeatures:\n":                   "sunbeam cluster list -f yaml | sudo dnsfloor deploy --nodes-from -",
			"deployment: {}\nsoftware: {}":                         "Sunbeam manifest",
			"m: {0: {hostname: ctl01, status: {control: active}}}": "dnsfloor deploy --nodes-from",
		} {
			r := connectedRig(t)
			r.stdin = strings.NewReader(text)
			r.run(command, "-m", "-").fails(exitFailure, advice)
		}
	}
}
