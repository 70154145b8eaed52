package client

import (
	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Node is a Node that is decoded without its bulk. Every kubelet sends its whole
// Node every few minutes, and decoding those is most of a daemon's work at rest.
type Node struct{ corev1.Node }

// fields is a set of protobuf field numbers. Each has the set to keep within it, or nil for all of it.
type fields map[protowire.Number]fields

// wanted has the numbers of Kubernetes' generated.proto, which never change.
var wanted = fields{
	1: {1: nil, 6: nil, 8: nil, 11: nil, 12: nil}, // metadata: name, resourceVersion, creationTimestamp, labels, annotations (a streamed list ends with one)
	2: nil,                                        // spec
	3: {2: nil, 4: nil, 5: nil, 6: nil},           // status: allocatable, conditions, addresses, daemonEndpoints
}

// Unmarshal decodes the wanted fields of a protobuf message.
func (n *Node) Unmarshal(message []byte) error {
	kept, err := wanted.keep(message)
	if err != nil {
		return err
	}
	return n.Node.Unmarshal(kept)
}

// DeepCopyObject implements runtime.Object.
func (n *Node) DeepCopyObject() runtime.Object { return &Node{*n.DeepCopy()} }

// NodeList is a page of Nodes, from an API server that cannot stream them.
type NodeList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []Node `json:"items"`
}

// DeepCopyObject implements runtime.Object.
func (l *NodeList) DeepCopyObject() runtime.Object {
	copied := &NodeList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for _, node := range l.Items {
		copied.Items = append(copied.Items, Node{*node.DeepCopy()})
	}
	return copied
}

// Reset is what the decoder calls before Unmarshal.
func (l *NodeList) Reset() { *l = NodeList{} }

// Unmarshal decodes a protobuf message.
func (l *NodeList) Unmarshal(message []byte) error {
	var whole corev1.NodeList
	err := whole.Unmarshal(message)
	l.ListMeta, l.Items = whole.ListMeta, make([]Node, len(whole.Items))
	for i, node := range whole.Items {
		l.Items[i] = Node{node}
	}
	return err
}

func (f fields) keep(message []byte) (kept []byte, err error) {
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return nil, protowire.ParseError(size)
		}
		field := message[:size]
		message = message[size:]

		switch within, found := f[number]; {
		case !found:
		case within == nil || kind != protowire.BytesType:
			kept = append(kept, field...)
		default:
			inner, _ := protowire.ConsumeBytes(field[protowire.SizeTag(number):])
			if inner, err = within.keep(inner); err != nil {
				return nil, err
			}
			kept = protowire.AppendBytes(protowire.AppendTag(kept, number, kind), inner)
		}
	}
	return kept, nil
}
