package harness

import (
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
)

// Daemon is a real `dnsfloor daemon`, and the command line of its machine.
type Daemon struct {
	// Process is that of the latest Start.
	*Process
	Sandbox *Sandbox

	// These may be changed before Start, Bootstrap or Join reads them.
	Name     string
	Address  string
	StateDir string
	Binary   string   // when empty, Start takes that of [Binary]
	Flags    []string // for `dnsfloor daemon`
	Env      []string // for the daemon and its commands
	Launcher []string // a program that becomes `dnsfloor daemon`, such as nsenter

	metricsAddress string
}

// NewDaemon prepares a daemon with a state folder and an address of its own.
func (s *Sandbox) NewDaemon(name string) *Daemon {
	return &Daemon{
		Sandbox:  s,
		Name:     name,
		Address:  netip.AddrPortFrom(s.NewAddress(), daemonPort).String(),
		StateDir: filepath.Join(s.Dir, name),
	}
}

// StartDaemon starts a daemon that belongs to no cluster yet.
func (s *Sandbox) StartDaemon(ctx context.Context, name string) (*Daemon, error) {
	d := s.NewDaemon(name)
	return d, d.Start(ctx)
}

// Start runs the daemon, again if it was stopped or killed, and waits until it answers.
func (d *Daemon) Start(ctx context.Context) (err error) {
	if d.Binary == "" {
		if d.Binary, err = Binary(); err != nil {
			return err
		}
	}
	argv := slices.Concat(d.Launcher, []string{d.Binary, "daemon", "--state-dir", d.StateDir}, d.Flags)
	process, err := d.Sandbox.Start(d.Name, d.Env, argv...)
	if err != nil {
		return err
	}
	d.Process = process
	return d.await(ctx, func(ctx context.Context) error {
		_, err := d.Run(ctx, "waitready")
		return err
	})
}

// Socket returns the path of the daemon's control socket.
func (d *Daemon) Socket() string { return filepath.Join(d.StateDir, "control.socket") }

// Exec runs a dnsfloor command on the daemon's machine, whatever its exit code.
func (d *Daemon) Exec(ctx context.Context, c Command) (Result, error) {
	c.Env = slices.Concat([]string{"DNSFLOOR_STATE_DIR=" + d.StateDir}, d.Env, c.Env)
	return d.Sandbox.Exec(ctx, d.Binary, c)
}

// Run runs a dnsfloor command, and fails unless it succeeds.
func (d *Daemon) Run(ctx context.Context, args ...string) (Result, error) {
	result, err := d.Exec(ctx, Command{Args: args})
	return result, Succeeded(result, err)
}

// JSON runs a dnsfloor command with --format json, and decodes what it prints.
func (d *Daemon) JSON(ctx context.Context, into any, args ...string) error {
	result, err := d.Run(ctx, slices.Concat(args, []string{"--format", "json"})...)
	if err != nil {
		return err
	}
	if err := json.Unmarshal([]byte(result.Stdout), into); err != nil {
		return fmt.Errorf("cannot decode the output: %w: %s", err, result)
	}
	return nil
}

// Identity returns the flags that give the member its name and loopback address.
func (d *Daemon) Identity() []string {
	return []string{"--name", d.Name, "--address", d.Address}
}

// Bootstrap starts a cluster.
func (d *Daemon) Bootstrap(ctx context.Context, flags ...string) error {
	_, err := d.Run(ctx, slices.Concat([]string{"cluster", "bootstrap"}, d.Identity(), flags)...)
	return err
}

// Token returns a token with which the named machine can join.
func (d *Daemon) Token(ctx context.Context, name string) (string, error) {
	result, err := d.Run(ctx, "cluster", "add", name, "--format", "value")
	return strings.TrimSpace(result.Stdout), err
}

// Join joins the cluster of another member.
func (d *Daemon) Join(ctx context.Context, member *Daemon, flags ...string) error {
	token, err := member.Token(ctx, d.Name)
	if err != nil {
		return err
	}
	args := slices.Concat([]string{"cluster", "join", "-"}, d.Identity(), flags)
	return Succeeded(d.Exec(ctx, Command{Args: args, Stdin: token}))
}

// Deploy returns the command that deploys a manifest, confined to the site. It
// bootstraps and connects if that is still to be done.
func (d *Daemon) Deploy(site *Site, manifest string, flags ...string) (Command, error) {
	manifest, err := site.Manifest(manifest)
	args := slices.Concat([]string{"deploy", "--manifest", "-", "--kubeconfig", site.Kubeconfig}, d.Identity(), flags)
	return Command{Args: args, Stdin: manifest}, err
}

// StartCluster starts a daemon for each name, and makes them all control
// members of one cluster, which the first bootstraps.
func (s *Sandbox) StartCluster(ctx context.Context, names ...string) ([]*Daemon, error) {
	var members []*Daemon
	for _, name := range names {
		d, err := s.StartDaemon(ctx, name)
		if err != nil {
			return nil, err
		}
		if len(members) == 0 {
			err = d.Bootstrap(ctx)
		} else {
			err = d.Join(ctx, members[0])
		}
		if err != nil {
			return nil, err
		}
		members = append(members, d)
	}
	return members, nil
}
