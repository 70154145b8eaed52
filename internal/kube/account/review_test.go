package account

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheRevisionRisesWithThePolicies(t *testing.T) {
	digests := map[int]string{1: "0f13afaf84a8d3e4", 2: "b4b849006db20a20"}

	digest := sha256.New()
	for _, policy := range (grant{mutatingVersion: "v1"}).policies() {
		require.NoError(t, json.NewEncoder(digest).Encode(policy.content))
	}
	assert.Equal(t, digests[revision], fmt.Sprintf("%.8x", digest.Sum(nil)),
		"the policies have changed: raise revision and add its digest, so that daemons ask for a connect")
}
