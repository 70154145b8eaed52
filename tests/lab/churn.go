package lab

import (
	"context"
	"math/rand/v2"
	"time"
)

// Churn makes and deletes Services and their pods until the time is up, and leaves none. Changes
// come in bursts with lulls between them, since either could make a DNS pod look out of date.
func (l *Lab) Churn(ctx context.Context, lasting time.Duration, random *rand.Rand) error {
	var exists [6]bool
	toggle := func(i int) error {
		objects, err := render("workload.yaml", struct {
			Index    int
			Headless bool
		}{i, i%2 == 0})
		if err != nil {
			return err
		}
		if exists[i] = !exists[i]; exists[i] {
			return l.Kubectl(ctx, objects, "create", "--validate=false", "--filename=-")
		}
		return l.Kubectl(ctx, objects, "delete", "--filename=-")
	}
	for end := time.Now().Add(lasting); time.Now().Before(end); {
		if err := toggle(random.IntN(len(exists))); err != nil {
			return err
		}
		if random.IntN(4) == 0 {
			time.Sleep(time.Duration(random.Int64N(int64(15 * time.Second))))
		}
	}
	for i := range exists {
		if !exists[i] {
			continue
		}
		if err := toggle(i); err != nil {
			return err
		}
	}
	return nil
}
