package console

import (
	"strconv"
	"strings"
	"unicode"
)

// Safe returns s as one line that a terminal only displays. Line breaks and
// tabs become spaces, and other invisible characters are spelled out.
func Safe(s string) string {
	var safe strings.Builder
	for _, r := range s {
		switch {
		case unicode.IsGraphic(r):
			safe.WriteRune(r)
		case unicode.IsSpace(r):
			safe.WriteByte(' ')
		default:
			safe.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return safe.String()
}
