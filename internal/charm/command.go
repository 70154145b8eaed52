package charm

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"
)

// A hook holds up every other hook on its machine, so each command has a limit.
const (
	commandLimit = 2 * time.Minute
	installLimit = 15 * time.Minute
)

// execute runs a program on the machine. Secrets go in stdin, never in args.
func execute(ctx context.Context, limit time.Duration, stdin, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdin, cmd.Stderr, cmd.WaitDelay = strings.NewReader(stdin), &stderr, time.Second

	stdout, err := cmd.Output()
	switch {
	case err == nil:
		return strings.TrimSpace(string(stdout)), nil
	case ctx.Err() != nil:
		return "", fmt.Errorf("%q did not finish in %s", cmd.Args, limit)
	case stderr.Len() == 0:
		return "", fmt.Errorf("%q failed: %w", cmd.Args, err)
	default:
		return "", errors.New(complaint(stderr.String()))
	}
}

// complaint is the error that a program printed, without the progress before it, on one line.
func complaint(stderr string) string {
	if _, rest, found := strings.Cut("\n"+stderr, "\nerror: "); found {
		stderr = rest
	}
	return strings.Join(strings.Fields(stderr), " ")
}

// dnsfloor runs the snap's command, which need not be on a hook's PATH.
func dnsfloor(ctx context.Context, stdin string, args ...string) (string, error) {
	return execute(ctx, commandLimit, stdin, "snap", append([]string{"run", snapName}, args...)...)
}

// query runs a dnsfloor command that prints data.
func query[T any](ctx context.Context, args ...string) (T, error) {
	var answer T
	stdout, err := dnsfloor(ctx, "", append(args, "--format=json")...)
	if err != nil {
		return answer, err
	}
	if err := json.Unmarshal([]byte(stdout), &answer); err != nil {
		return answer, fmt.Errorf("cannot read the output of dnsfloor %s: %w", args[0], err)
	}
	return answer, nil
}
