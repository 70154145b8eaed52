package intent

import "time"

// Instant is a time in milliseconds since 1970. Unlike a time.Time, it is equal to itself after a trip through JSON.
type Instant int64

// InstantOf converts a time.
func InstantOf(t time.Time) Instant { return Instant(t.UnixMilli()) }

// Add returns the time that is d later.
func (i Instant) Add(d time.Duration) time.Time { return time.UnixMilli(int64(i)).Add(d) }
