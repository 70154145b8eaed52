package account

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestLoadTakesAnyJSONEscape(t *testing.T) {
	emptyHome(t)
	const kubeconfig = `{"current-context": "\ud83d\ude00",
		"clusters": [{"name": "c", "cluster": {"server": "https:\/\/127.0.0.1:1"}}],
		"users": [{"name": "u", "user": {"token": "s3cret"}}],
		"contexts": [{"name": "😀", "context": {"cluster": "c", "user": "u"}}]}`
	assert.Equal(t, "https://127.0.0.1:1", serverOf(t, "-", "", kubeconfig))
}
