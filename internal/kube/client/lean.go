package client

import (
	"bytes"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Most of a Node is its images and its managed fields, and each of thousands reports all of it every
// five minutes. So what dnsfloor never reads is cut from a Node's message before that is decoded.

const (
	// magic begins each object in Kubernetes' protobuf encoding, and nodePrefix each Node.
	magic      = "k8s\x00"
	nodePrefix = magic + "\x0a\x0a" + "\x0a\x02v1" + "\x12\x04Node"
)

// fields are the numbers of the protobuf fields to keep, each with those to keep inside it, or nil for all of it.
type fields map[protowire.Number]fields

// nodeFields are what nodecache.Trim and the Reflector read.
var nodeFields = fields{
	1: nil, // typeMeta
	2: { // raw
		1: {1: nil, 6: nil, 8: nil, 11: nil, 12: nil}, // metadata: name, resourceVersion, creationTimestamp, labels, annotations
		2: {4: nil, 5: nil},                           // spec: unschedulable, taints
		3: { // status
			2: nil,                      // allocatable
			4: {1: nil, 2: nil, 4: nil}, // conditions: type, status, lastTransitionTime
			5: nil,                      // addresses
			6: nil,                      // daemonEndpoints
		},
	},
}

// appendKept appends the kept fields of a message. What is malformed is passed on, for the decoder to refuse.
func (keep fields) appendKept(out, message []byte) []byte {
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return append(out, message...)
		}
		switch inner, kept := keep[number]; {
		case inner != nil && kind == protowire.BytesType:
			_, _, tag := protowire.ConsumeTag(message)
			value, _ := protowire.ConsumeBytes(message[tag:])
			out = append(out, message[:tag]...)
			start := len(out)
			out = inner.appendKept(out, value)
			out = slices.Insert(out, start, protowire.AppendVarint(nil, uint64(len(out)-start))...)
		case kept:
			out = append(out, message[:size]...)
		}
		message = message[size:]
	}
	return out
}

// leanCodecs decode single Nodes in part, and all else whole.
type leanCodecs struct{ runtime.NegotiatedSerializer }

func (c leanCodecs) DecoderToVersion(decoder runtime.Decoder, version runtime.GroupVersioner) runtime.Decoder {
	return leanDecoder{c.NegotiatedSerializer.DecoderToVersion(decoder, version)}
}

type leanDecoder struct{ whole runtime.Decoder }

func (d leanDecoder) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	if bytes.HasPrefix(data, []byte(nodePrefix)) {
		const usualSize = 1024
		data = nodeFields.appendKept(append(make([]byte, 0, usualSize), magic...), data[len(magic):])
	}
	return d.whole.Decode(data, defaults, into)
}
