package plan

import "time"

// Instant is a time in milliseconds since 1970. Unlike a time.Time, it is equal to itself after a trip through JSON.
type Instant int64

func instantOf(t time.Time) Instant { return Instant(t.UnixMilli()) }

func (i Instant) add(d time.Duration) time.Time { return time.UnixMilli(int64(i)).Add(d) }
