package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/dnsfloor/dnsfloor/tests/harness"
)

// demo is the machines on which the scenes are played.
type demo struct {
	screen
	sandbox *harness.Sandbox
	site    *harness.Site
	members []*harness.Daemon
}

// addMachine adds a control-plane Node with a daemon on it.
func (d *demo) addMachine(ctx context.Context, name string) (*harness.Daemon, error) {
	if err := d.site.AddNode(ctx, name, harness.ControlPlaneNode); err != nil {
		return nil, err
	}
	member := d.sandbox.NewDaemon(name)
	member.Env = []string{"KUBECONFIG=" + d.site.Kubeconfig, "TERM=" + os.Getenv("TERM"), "NO_COLOR=" + os.Getenv("NO_COLOR")}
	d.members = append(d.members, member)
	return member, member.Start(ctx)
}

func (d *demo) join(ctx context.Context, member *harness.Daemon) error {
	first, name := d.members[0], member.Name
	d.prompt(first.Name, "dnsfloor cluster add "+name+" --format value > token")
	token, err := first.Token(ctx, name)
	if err != nil {
		return err
	}
	args := append([]string{"cluster", "join", "-"}, member.Identity()...)
	d.prompt(name, commandLine("dnsfloor", args)+" < token")
	return harness.Succeeded(member.Exec(ctx, harness.Command{Args: args, Stdin: token, Output: os.Stdout}))
}

// dnsfloor runs commands on a member, in view.
func (d *demo) dnsfloor(ctx context.Context, member *harness.Daemon, commands ...string) error {
	for _, command := range commands {
		d.prompt(member.Name, "dnsfloor "+command)
		if err := harness.Succeeded(member.Exec(ctx, harness.Command{Args: strings.Fields(command), Output: os.Stdout})); err != nil {
			return err
		}
	}
	return nil
}

func (d *demo) kubectl(ctx context.Context, args ...string) error {
	path, err := harness.Tool(ctx, "kubectl")
	if err != nil {
		return err
	}
	return d.show(ctx, d.members[0], path, append([]string{"-n", d.site.Namespace}, args...)...)
}

// show runs any other program on a member's machine, in view.
func (d *demo) show(ctx context.Context, member *harness.Daemon, program string, args ...string) error {
	d.prompt(member.Name, commandLine(filepath.Base(program), args))
	return harness.Succeeded(d.sandbox.Exec(ctx, program, harness.Command{Args: args, Env: member.Env, Output: os.Stdout}))
}

// confirm takes Kubernetes' word for the floor, not dnsfloor's.
func (d *demo) confirm(ctx context.Context, floor int32) error {
	if err := harness.Until(ctx, func(ctx context.Context) error { return d.restsOn(ctx, floor) }); err != nil {
		return err
	}
	if err := d.kubectl(ctx, "get", "hpa,deployment"); err != nil {
		return err
	}
	d.checked(fmt.Sprintf("Checked in Kubernetes: minReplicas is %d, with %d ready.", floor, floor))
	return nil
}

func (d *demo) restsOn(ctx context.Context, floor int32) error {
	dns, err := d.site.DNS(ctx)
	switch {
	case err != nil:
		return err
	case dns.Size() != harness.Settled(floor):
		return fmt.Errorf("DNS has size %+v on a floor of %d", dns.Size(), floor)
	case dns.HPA.Status.CurrentReplicas != floor || dns.Deployment.Status.ReadyReplicas != floor:
		return fmt.Errorf("the controllers have not seen %d replicas", floor)
	}
	return nil
}

// handOver keeps everything running until the user has had enough.
func (d *demo) handOver(ctx context.Context) error {
	kubectl, err := harness.Tool(ctx, "kubectl")
	if err != nil {
		return err
	}
	first := d.members[0]
	script := fmt.Sprintf("export PATH=%s:%s:\"$PATH\"\nexport KUBECONFIG=%s\nexport DNSFLOOR_STATE_DIR=%s\n",
		quote(filepath.Dir(first.Binary)), quote(filepath.Dir(kubectl)), quote(d.site.Kubeconfig), quote(first.StateDir))
	path, err := d.sandbox.WriteFile("env.sh", []byte(script))
	if err != nil {
		return err
	}
	d.heading("Your turn")
	fmt.Printf(`
In another terminal, try:

  . %s
  dnsfloor history
  kubectl -n kube-system get pods -o wide
  kubectl drain ctl02
  kill -9 %d  # the daemon on ctl01
  dnsfloor status --state-dir %s

Ctrl-C here stops everything.
`, quote(path), first.PID(), quote(d.members[1].StateDir))
	<-ctx.Done()
	return nil
}

// commandLine writes a command as it would be typed.
func commandLine(program string, args []string) string {
	words := []string{program}
	for _, arg := range args {
		words = append(words, quote(arg))
	}
	return strings.Join(words, " ")
}

func quote(word string) string {
	if !strings.ContainsAny(word, " \t\n\"'`$\\{}()[]<>|&;*?#~!") {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
