package manifest

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"io"

	"go.yaml.in/yaml/v3"
)

// jsonDocuments reads a series of JSON objects, and reports whether the text is one.
// The YAML parser would refuse some valid JSON, such as \/ and surrogate pairs.
func jsonDocuments(text []byte) (documents []*yaml.Node, isJSON bool) {
	// A repeated key is left to those who read the keys, since they can name both lines.
	decoder := jsontext.NewDecoder(bytes.NewReader(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	file := &yaml.Node{}
	open := []*yaml.Node{file}
	for line := 1; ; {
		from := decoder.InputOffset()
		token, err := decoder.ReadToken()
		if err != nil || (len(open) == 1 && token.Kind() != '{') {
			return file.Content, errors.Is(err, io.EOF)
		}
		line += bytes.Count(text[from:decoder.InputOffset()], []byte("\n"))

		node, parent := &yaml.Node{Kind: yaml.ScalarNode, Line: line}, open[len(open)-1]
		switch token.Kind() {
		case '}', ']':
			open = open[:len(open)-1]
			continue
		case '{':
			node.Kind, open = yaml.MappingNode, append(open, node)
		case '[':
			node.Kind, open = yaml.SequenceNode, append(open, node)
		case '"':
			node.Value, node.Style = token.String(), yaml.DoubleQuotedStyle
		default:
			node.Value = token.String()
		}
		parent.Content = append(parent.Content, node)
	}
}
