package chaos

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func deal(seed uint64) (rounds [][]fault) {
	s := newSchedule(seed, 3, fullDeck())
	for range 40 {
		rounds = append(rounds, s.round(6))
	}
	return rounds
}

func TestASeedFixesTheSchedule(t *testing.T) {
	first := deal(1)
	assert.Equal(t, first, deal(1))
	assert.NotEqual(t, first, deal(2))
}

func TestTheScheduleHasEveryKindAndNoClash(t *testing.T) {
	kinds := map[kind]bool{}
	for _, round := range deal(1) {
		struck := map[subject]int{}
		for _, f := range round {
			kinds[f.kind] = true
			struck[f.kind.subject()]++
		}
		assert.LessOrEqual(t, struck[theRecord], 1)
		assert.LessOrEqual(t, struck[theHPA], 1)
		assert.LessOrEqual(t, struck[theAPIServer], 1)
	}
	assert.Len(t, kinds, 26)
}

func TestARoundEndsWhenNoKindFits(t *testing.T) {
	assert.Len(t, newSchedule(1, 2, []kind{tearLog, zeroLog}).round(6), 1)
}
