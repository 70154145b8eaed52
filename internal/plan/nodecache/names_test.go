package nodecache

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAMachineIsLocatedByItsAddressWhateverItsNodeIsCalled(t *testing.T) {
	const ip = "127.0.10.5"
	for _, name := range []string{"ctl01", "node7.maas", ip} {
		c := New()
		c.Set(Trim(&corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Status:     corev1.NodeStatus{Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: ip}}},
		}), time.Time{})
		located, _ := Reader{cache: c}.Locate("ctl01", ip)
		assert.Equal(t, name, located)
	}
}
