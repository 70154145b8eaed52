package client_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/randfill"

	"github.com/dnsfloor/dnsfloor/internal/kube/client"
	"github.com/dnsfloor/dnsfloor/internal/nodecache"
)

// randomNode has something in every field, and is returned as it would be decoded whole.
func randomNode(t *testing.T, seed int64) (whole corev1.Node, message []byte) {
	var node corev1.Node
	randfill.NewWithSeed(seed).NilChance(0).NumElements(1, 3).Fill(&node)
	node.Status.Allocatable[corev1.ResourceCPU] = *resource.NewMilliQuantity(seed, resource.DecimalSI)
	node.Status.Addresses[0].Type = corev1.NodeInternalIP
	node.Status.Conditions[0].Type = []corev1.NodeConditionType{corev1.NodeReady, corev1.NodeDiskPressure}[seed%2]
	message, err := node.Marshal()
	require.NoError(t, err)
	require.NoError(t, whole.Unmarshal(message))
	return whole, message
}

func TestANodeKeepsAllThatAPlanReads(t *testing.T) {
	for seed := range int64(200) {
		whole, message := randomNode(t, seed)
		var slim client.Node
		require.NoError(t, slim.Unmarshal(message))

		require.Equal(t, nodecache.Trim(&whole), nodecache.Trim(&slim.Node), "seed %d", seed)
		require.Equal(t, whole.ResourceVersion, slim.ResourceVersion)
		require.Equal(t, whole.Annotations, slim.Annotations)
		require.Empty(t, slim.Status.Images)
		require.Empty(t, slim.ManagedFields)
		require.Error(t, new(client.Node).Unmarshal(message[:len(message)-1]))
	}
}

func TestAListHoldsTheSameKindOfNode(t *testing.T) {
	node, _ := randomNode(t, 1)
	list := corev1.NodeList{Items: []corev1.Node{node}}
	list.Continue = "more"
	message, err := list.Marshal()
	require.NoError(t, err)

	var decoded client.NodeList
	require.NoError(t, decoded.Unmarshal(message))
	items, err := meta.ExtractList(&decoded)
	require.NoError(t, err)
	require.Len(t, items, 1)
	assert.Equal(t, &client.Node{Node: node}, items[0])
	assert.Equal(t, "more", decoded.Continue)
}
