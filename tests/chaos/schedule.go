package chaos

import (
	"math/rand/v2"
	"slices"
	"time"
)

// kind is a way of going wrong.
type kind string

const (
	kill   kind = "kill"
	stop   kind = "stop"
	freeze kind = "freeze"

	isolateMember kind = "isolate"
	deafen        kind = "drop what members send to"
	mute          kind = "drop what members hear from"
	cutPair       kind = "cut one link of"
	split         kind = "split off a minority with"
	cutAPI        kind = "cut the API server from"
	cutAPIReplies kind = "drop the API server's replies to"

	restartAPI  kind = "restart the API server"
	freezeAPI   kind = "freeze the API server"
	restoreEtcd kind = "restore etcd"

	lowerHPA   kind = "lower the HPA"
	raiseHPA   kind = "raise the HPA"
	eraseHPA   kind = "lower the HPA and erase its annotations"
	replaceHPA kind = "delete the HPA, and create it again"

	rollBack     kind = "roll back"
	rollFarBack  kind = "roll far back"
	emptyDisk    kind = "empty the disk of"
	cloneDisk    kind = "clone another's disk onto"
	tearLog      kind = "tear the log of"
	zeroLog      kind = "zero the end of the log of"
	fillDisk     kind = "fill the disk of"
	removeMember kind = "remove and join"
	recoverAlone kind = "recover, with the old members returning, on"
)

// subject is what a fault takes hold of. Only the processes and the network suffer several faults in a round.
type subject int

const (
	aProcess subject = iota
	theNetwork
	theRecord
	theAPIServer
	theHPA
)

func (k kind) subject() subject {
	switch k {
	case kill, stop, freeze:
		return aProcess
	case rollBack, rollFarBack, emptyDisk, cloneDisk, tearLog, zeroLog, fillDisk, removeMember, recoverAlone:
		return theRecord
	case restartAPI, freezeAPI, restoreEtcd:
		return theAPIServer
	case lowerHPA, raiseHPA, eraseHPA, replaceHPA:
		return theHPA
	default:
		return theNetwork
	}
}

// aim says which member a fault strikes. Who has which duty is known only when its round begins.
type aim int

const (
	anyMember aim = iota
	theLeader
	theActingMember
)

const shortestFault = 500 * time.Millisecond

type fault struct {
	kind kind
	aim  aim
	// member is the victim under anyMember, or if nobody has the duty. partner is the other end of a link.
	member, partner int
	// pick chooses among snapshots, and the like.
	pick int
	// after is counted from the start of the round.
	after, lasts time.Duration
}

// fullDeck has each kind as often as it should come. Most rounds have a fault of the record.
func fullDeck() []kind {
	common := []kind{
		kill, kill, kill, kill, stop, freeze, freeze, freeze,
		isolateMember, isolateMember, deafen, mute, cutPair, split, cutAPI, cutAPIReplies,
		freezeAPI, lowerHPA, raiseHPA, eraseHPA, replaceHPA,
	}
	return slices.Concat(common, common, common, []kind{
		restartAPI, restoreEtcd, rollBack, rollFarBack, emptyDisk, cloneDisk, tearLog, zeroLog, fillDisk, removeMember, recoverAlone,
	})
}

// schedule deals faults from a shuffled deck, so that even a short run meets many kinds.
type schedule struct {
	random     *rand.Rand
	members    int
	full, deck []kind
	rounds     int
}

func newSchedule(seed uint64, members int, full []kind) *schedule {
	return &schedule{random: rand.New(rand.NewPCG(seed, 0)), members: members, full: full}
}

// round returns up to limit faults that overlap, and are all healed before the next round.
func (s *schedule) round(limit int) []fault {
	// Every fifth round outlasts the Lease, and TCP's patience between members.
	shortest, longest := shortestFault, 4*time.Second
	if s.rounds++; s.rounds%5 == 0 {
		shortest, longest = 11*time.Second, 16*time.Second
	}
	faults := make([]fault, 0, limit)
	for range min(limit, 4+s.random.IntN(5)) {
		k, dealt := s.deal(faults)
		if !dealt {
			break
		}
		faults = append(faults, fault{
			kind: k, aim: aim(s.random.IntN(3)), pick: s.random.Int(),
			member: s.random.IntN(s.members), partner: s.random.IntN(s.members - 1),
			after: between(s.random, 0, 3*time.Second), lasts: between(s.random, shortest, longest),
		})
	}
	return faults
}

// deal takes the first kind that can go with the round's others, if there is one.
func (s *schedule) deal(others []fault) (kind, bool) {
	fits := func(k kind) bool {
		return k.subject() < theRecord || !slices.ContainsFunc(others, func(f fault) bool { return f.kind.subject() == k.subject() })
	}
	if !slices.ContainsFunc(s.full, fits) {
		return "", false
	}
	if !slices.ContainsFunc(s.deck, fits) {
		fresh := slices.Clone(s.full)
		s.random.Shuffle(len(fresh), func(i, j int) { fresh[i], fresh[j] = fresh[j], fresh[i] })
		s.deck = append(s.deck, fresh...)
	}
	at := slices.IndexFunc(s.deck, fits)
	dealt := s.deck[at]
	s.deck = slices.Delete(s.deck, at, at+1)
	return dealt, true
}

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)))
}
