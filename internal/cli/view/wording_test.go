package view

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/intent"
)

func TestAChangeReadsAsAPhrase(t *testing.T) {
	for want, c := range map[string]intent.Change{
		"node cp1 recorded with no role":              {What: "node cp1", To: "none"},
		"node cp1 removed (had role control)":         {What: "node cp1", From: "control"},
		"node cp1 now has no role (had role control)": {What: "node cp1", From: "control", To: "none"},
		"pod a on cp1 evicted":                        {What: "pod a on cp1", From: "running", To: "evicted"},
		"pod b on cp1 evicted":                        {What: "pod b", From: "on cp1", To: "evicted"},
		"pod a on cp1 marked not ready":               {What: "pod a on cp1", From: "ready", To: "not ready"},
		"writes paused":                               {What: "writes", From: "on", To: "paused"},
		"writes resumed":                              {What: "writes", From: "paused", To: "on"},
	} {
		assert.Equal(t, want, change(c))
	}
}

func TestMoreReadyThanWantedIsNoFraction(t *testing.T) {
	assert.Equal(t, "3 of 3 replicas ready", Ready(3, 3))
	assert.Equal(t, "12 replicas ready, 3 wanted", Ready(12, 3))
	assert.Contains(t, render(Status, api.Status{Observed: true, Ready: 12, Replicas: 3}), "12 ready, 3 wanted")
}
