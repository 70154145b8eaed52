package chaos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/manifest"
	"github.com/dnsfloor/dnsfloor/tests/harness"
)

// trial times the way from a fault until the other members do the victim's duty.
type trial struct {
	title  string
	kind   kind
	aim    aim
	target time.Duration
}

// Bench prints how long each trial takes among three members, and fails if any run misses its target.
func Bench(ctx context.Context, runs int, out io.Writer) (err error) {
	sandbox, err := harness.NewSandbox()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, sandbox.Close()) }()
	r, err := startRig(ctx, sandbox, 3)
	if err != nil {
		return err
	}

	var misses error
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "UNTIL\tMEDIAN\tWORST\tTARGET\tLOAD")
	for _, t := range []trial{
		{"a write, after the dqlite leader is killed", kill, theLeader, 3 * time.Second},
		{"a write, after the dqlite leader is frozen", freeze, theLeader, 3 * time.Second},
		{"a write, after the dqlite leader is stopped", stop, theLeader, 2 * time.Second},
		{"a repair, after the acting member is killed", kill, theActingMember, 20 * time.Second},
		{"a repair, after the acting member is frozen", freeze, theActingMember, 20 * time.Second},
		{"a repair, after the acting member is stopped", stop, theActingMember, 2 * time.Second},
	} {
		times := make([]time.Duration, runs)
		for i := range times {
			if times[i], err = r.measure(ctx, t); err != nil {
				return fmt.Errorf("cannot time %s: %w\n%s", t.title, err, sandbox.Logs(10))
			}
			fmt.Fprintf(os.Stderr, "%s: %.2f s\n", t.title, times[i].Seconds())
		}
		slices.Sort(times)
		median, worst := (times[(runs-1)/2]+times[runs/2])/2, times[runs-1]
		fmt.Fprintf(table, "%s\t%.2f s\t%.2f s\t%.0f s\t%s\n", t.title, median.Seconds(), worst.Seconds(), t.target.Seconds(), load())
		if worst > t.target {
			misses = errors.Join(misses, fmt.Errorf("%s took over %s", t.title, t.target))
		}
	}
	fmt.Fprintf(table, "\n%d runs each, on %d cores\n", runs, runtime.NumCPU())
	return errors.Join(table.Flush(), misses)
}

func (r *rig) measure(ctx context.Context, t trial) (time.Duration, error) {
	victim, err := r.prepare(ctx, t.aim)
	if err != nil {
		return 0, err
	}
	began := time.Now()
	heal, err := r.inflict(ctx, fault{kind: t.kind}, victim)
	if err != nil {
		return 0, err
	}
	// The victim is gone by now, so what follows is another member's work.
	if t.aim == theLeader {
		_, err = r.others(victim)[rand.IntN(2)].client.SetNode(ctx, fmt.Sprint("written-", began.UnixNano()), []manifest.Role{manifest.Compute})
	} else {
		err = r.awaitRepair(ctx)
	}
	took := time.Since(began)
	return took, errors.Join(err, heal(ctx))
}

// prepare waits for a whole cluster at rest, and returns the member with the duty.
func (r *rig) prepare(ctx context.Context, duty aim) (victim *member, err error) {
	// A resize that moves the floor makes dnsfloor forget earlier repairs, from which it would back off.
	client := r.members[0].client
	if _, err := client.SetNode(ctx, "passing", []manifest.Role{manifest.Control}); err != nil {
		return nil, err
	}
	if err := r.awaitMin(ctx, len(r.members)+1); err != nil {
		return nil, err
	}
	if _, err := client.RemoveNode(ctx, "passing"); err != nil {
		return nil, err
	}
	if _, err := client.Resize(ctx, api.Resize{}); err != nil {
		return nil, err
	}
	// The random part moves the fault about between two renewals of the Lease.
	sleep(ctx, 2*time.Second+rand.N(3*time.Second))
	err = harness.Until(ctx, func(ctx context.Context) error {
		leader, acting, err := r.duties(ctx)
		if err == nil && (leader == nil || acting == nil) {
			err = errors.New("no member leads, or none acts")
		}
		victim = map[aim]*member{theLeader: leader, theActingMember: acting}[duty]
		return err
	})
	return victim, err
}

func (r *rig) awaitRepair(ctx context.Context) error {
	if err := r.editHPA(ctx, `{"spec": {"minReplicas": 1}}`); err != nil {
		return err
	}
	return r.awaitMin(ctx, len(r.members))
}

// awaitMin looks more often than harness.Until, whose pauses would be measured too.
func (r *rig) awaitMin(ctx context.Context, count int) error {
	ctx, cancel := context.WithTimeout(ctx, harness.Patience)
	defer cancel()
	for {
		dns, err := r.DNS(ctx)
		if err != nil || int(dns.Size().Min) == count {
			return err
		}
		sleep(ctx, 25*time.Millisecond)
	}
}

// load is the machine's load average over the last minute.
func load() string {
	averages, _ := os.ReadFile("/proc/loadavg") // The column stays empty.
	average, _, _ := strings.Cut(string(averages), " ")
	return average
}
