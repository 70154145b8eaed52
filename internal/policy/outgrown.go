package policy

import "fmt"

const (
	// farPast is how many times its last rung a count must be to have outgrown a ladder.
	farPast = 4
	// availabilityRungs is the highest count at which a ladder is about losing a machine, not about load.
	availabilityRungs = 5
)

// Outgrown has a sentence for each ladder of nodes or cores that ends far below the cluster's size.
func (p Policy) Outgrown(c Counts) []string {
	capacity, usual := p.signals(c)[1:], Default().signals(c)[1:]
	var sentences []string
	for i, s := range capacity {
		if !s.farPastLadder() {
			continue
		}
		last, other := s.lastRung(), capacity[1-i]
		otherGrows := !other.rule.Off() && !other.farPastLadder()
		if last.Count <= availabilityRungs && otherGrows {
			continue
		}
		// More rungs would be pointless if the ladder gives plenty already, or all that max allows.
		if last.Replicas >= usual[i].term().Replicas || p.Max > 0 && last.Replicas >= p.Max {
			continue
		}
		sentences = append(sentences, fmt.Sprintf("the cluster has %s, but the ladder for %s ends at %d, with %s",
			plural(s.count, s.unit), s.name, last.Count, plural(last.Replicas, "replica")))
	}
	return sentences
}

func (s signal) farPastLadder() bool {
	return len(s.rule.Ladder) > 0 && s.count/farPast >= s.lastRung().Count
}

func (s signal) lastRung() Rung { return s.rule.Ladder[len(s.rule.Ladder)-1] }
