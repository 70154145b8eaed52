package console

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"
)

func TestSafe(t *testing.T) {
	for text, want := range map[string]string{
		`naïve "名前" \ 'x'`:   `naïve "名前" \ 'x'`,
		"two\r\nlines\there": "two  lines here",
		"\x1b[2J\a":          `\x1b[2J\a`,
		"\u009b\u202e":       `\u009b\u202e`,
		"\x9b":               "\ufffd",
	} {
		assert.Equal(t, want, Safe(text))
	}
}

func TestSafeLeavesOnlyWhatCanBeSeen(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		safe := Safe(rapid.String().Draw(t, "text") + string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")))
		assert.True(t, utf8.ValidString(safe))
		assert.False(t, strings.ContainsFunc(safe, func(r rune) bool { return !unicode.IsGraphic(r) }))
		assert.Equal(t, safe, Safe(safe))
	})
}

func TestColourTakesNoRoomInATable(t *testing.T) {
	var out strings.Builder
	c := &Console{w: &out, colour: true}
	c.Table(Row{Red.Text("é"), Plain.Text("x")}, Cells("long", "y"), Cells("", ""))
	assert.Equal(t, "\x1b[31mé\x1b[0m     x\nlong  y\n\n", out.String())
}

func TestClip(t *testing.T) {
	line := []Span{Red.Text("abc"), Plain.Text("défg")}
	for columns, want := range map[int]string{8: "abcdéfg", 7: "abcdéfg", 6: "abcdé…", 4: "abc…", 3: "ab…", 2: "a…"} {
		assert.Equal(t, want, new(Console).paint(clip(line, columns)))
	}
}

func TestWrap(t *testing.T) {
	assert.Equal(t, []string{"één two", "three", "unbreakable", "4"}, wrap("één two three unbreakable 4", 7))
	assert.Equal(t, []string{""}, wrap("", 7))
}
