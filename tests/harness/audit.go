package harness

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"time"
)

// Request is one entry of the audit log.
type Request struct {
	Time      time.Time `json:"requestReceivedTimestamp"`
	Stage     string
	Verb      string
	URI       string `json:"requestURI"`
	UserAgent string
	User      struct{ Username string }
	Object    struct{ Resource, Subresource, Namespace, Name string } `json:"objectRef"`
	Response  struct{ Code int }                                      `json:"responseStatus"`
	// Body is what a write sent, unless to a Secret.
	Body json.RawMessage `json:"requestObject"`
	// Result is what a write left, under an audit policy that keeps responses.
	Result    json.RawMessage `json:"responseObject"`
	SourceIPs []string
}

func (r Request) String() string {
	object := path.Join(r.Object.Namespace, r.Object.Resource, r.Object.Name, r.Object.Subresource)
	return fmt.Sprintf("%s %s by %s: %d", r.Verb, object, r.User.Username, r.Response.Code)
}

// IsWrite says whether the request tried to change something, whether or not it
// succeeded. Dry runs and reviews of access or tokens store nothing.
func (r Request) IsWrite() bool {
	dryRun := strings.Contains(r.URI, "dryRun=All") || bytes.Contains(r.Body, []byte(`"dryRun":["All"]`))
	return slices.Contains([]string{"create", "update", "patch", "delete", "deletecollection"}, r.Verb) &&
		!dryRun && !strings.HasSuffix(r.Object.Resource, "reviews")
}

// Requests returns, oldest first, the answered requests made since a time by
// the users whose names match any of the patterns of [path.Match].
func (cp *ControlPlane) Requests(since time.Time, users ...string) ([]Request, error) {
	var requests []Request
	for _, server := range cp.APIServers {
		log, err := os.ReadFile(server.auditPath)
		if err != nil {
			return nil, fmt.Errorf("cannot read the audit log: %w", err)
		}
		// The last line may be half written.
		for line := range bytes.Lines(log[:bytes.LastIndexByte(log, '\n')+1]) {
			var request Request
			if err := json.Unmarshal(line, &request); err != nil {
				return nil, fmt.Errorf("cannot read the audit log: %w", err)
			}
			// A watch is logged when it starts, and again when it ends.
			repeat := request.Verb == "watch" && request.Stage != "ResponseStarted"
			if !repeat && !request.Time.Before(since) && matchesAny(users, request.User.Username) {
				requests = append(requests, request)
			}
		}
	}
	slices.SortStableFunc(requests, func(a, b Request) int { return a.Time.Compare(b.Time) })
	return requests, nil
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, err := path.Match(pattern, name)
		return matched && err == nil
	})
}
