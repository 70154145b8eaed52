package account

import (
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestSelectorLiteralLeavesOutEmptyFields(t *testing.T) {
	assert.Equal(t, "{}", selectorLiteral(metav1.LabelSelector{MatchLabels: map[string]string{}}))
	assert.Equal(t, `{"matchExpressions": dyn([`+
		`{"key": dyn("tier"), "operator": dyn("In"), "values": dyn(["a", ""])}, {"key": dyn("old"), "operator": dyn("DoesNotExist")}]), `+
		`"matchLabels": dyn({"empty": dyn(""), "k8s-app": dyn("kube-dns")})}`,
		selectorLiteral(metav1.LabelSelector{
			MatchLabels: map[string]string{"k8s-app": "kube-dns", "empty": ""},
			MatchExpressions: []metav1.LabelSelectorRequirement{
				{Key: "tier", Operator: metav1.LabelSelectorOpIn, Values: []string{"a", ""}},
				{Key: "old", Operator: metav1.LabelSelectorOpDoesNotExist, Values: []string{}},
			},
		}))
}
