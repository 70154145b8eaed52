package chaos

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dnsfloor/dnsfloor/internal/plan"
	"github.com/dnsfloor/dnsfloor/tests/chaos/check"
	"github.com/dnsfloor/dnsfloor/tests/harness"
)

// sized is what an HPA, a Deployment and its Scale have in common, and a patch of any.
type sized struct {
	Metadata metav1.ObjectMeta
	Spec     struct{ MinReplicas, Replicas int }
}

// revision is zero where a request names none.
func (s sized) revision() uint64 {
	revision, _ := strconv.ParseUint(s.Metadata.ResourceVersion, 10, 64)
	return revision
}

// changes reads from the audit log what dnsfloor did to the HPA and to the Deployment.
func (r *rig) changes() (changes []check.Change, unpaired int, err error) {
	requests, err := r.Requests(time.Time{}, "*")
	if err != nil {
		return nil, 0, err
	}
	var writes []check.Write
	for _, request := range requests {
		if !request.IsWrite() || request.Response.Code >= http.StatusMultipleChoices {
			continue
		}
		write, err := r.writeOf(request)
		if err != nil {
			return nil, 0, fmt.Errorf("cannot read %s in the audit log: %w", request, err)
		}
		writes = append(writes, write)
	}
	changes, unpaired = check.Changes(writes, r.restores...)
	return changes, unpaired, nil
}

func (r *rig) writeOf(request harness.Request) (check.Write, error) {
	var asked, result sized
	if err := json.Unmarshal(request.Result, &result); err != nil {
		return check.Write{}, err
	}
	memory, _ := plan.MemoryOn(&result.Metadata)
	write := check.Write{
		Received: request.Time, Object: request.Object.Resource, Revision: result.revision(),
		Count: max(result.Spec.MinReplicas, result.Spec.Replicas), Generation: memory.Version,
	}
	// A JSON patch is a list. dnsfloor sends one only to give up fields, which sets nothing.
	if json.Unmarshal(request.Body, &asked) != nil || asked.Spec == (sized{}).Spec {
		return write, nil //nolint:nilerr // It is a write like anyone else's.
	}
	for _, m := range r.members {
		if slices.Contains(request.SourceIPs, m.ip.String()) {
			write.Member, write.Base = m.Name, asked.revision()
		}
	}
	return write, nil
}
