package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestEachAimCanBeMissed(t *testing.T) {
	const rival, fresh, kept = 0, 1, 2
	for _, c := range []struct {
		want  string
		spoil func(*result)
	}{
		{"", func(*result) {}},
		{"dnsfloor: losses went on for 35.00 s", func(r *result) { r.Series[fresh].Lost[0] = 35 * time.Second }},
		{"ports kept: losses went on for 3.02 s", func(r *result) { r.Series[kept].Lost[0] = 3020 * time.Millisecond }},
		{"the fault had no effect", func(r *result) { r.Series[kept].Lost = nil }},
		{"lost after the return", func(r *result) { r.Series[fresh].LostOnReturn = 1 }},
		{"served again after 31.0 s", func(r *result) { r.Whole = 31 * time.Second }},
		{"0 at most should be", func(r *result) { r.Series[rival].Lost = nil }},
	} {
		r := result{
			scenario: scenario{Within: 3 * time.Second, Replaced: 30 * time.Second, Share: 0.1},
			Whole:    20 * time.Second,
			Series: []series{
				{Name: threeReplicas, Lost: make([]time.Duration, 10), LostOnReturn: 5},
				{Name: withDNSFloor, Lost: []time.Duration{time.Second}},
				{Name: keptPorts, Lost: []time.Duration{time.Second}},
			},
		}
		if c.spoil(&r); c.want == "" {
			assert.NoError(t, r.check())
		} else {
			assert.ErrorContains(t, r.check(), c.want)
		}
	}
}
