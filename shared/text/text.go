// Package text checks text from outside before it is stored, and disarms it
// before it is printed.
package text

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Check refuses a value that is too long, is not UTF-8 or holds a control
// character. What passes fits a PostgreSQL text column and its index.
func Check(name, value string, maxBytes int) error {
	switch {
	case len(value) > maxBytes:
		return fmt.Errorf("%s has %d bytes; the limit is %d", name, len(value), maxBytes)
	case !utf8.ValidString(value):
		return fmt.Errorf("%s is not valid UTF-8", name)
	case strings.ContainsFunc(value, unicode.IsControl):
		return fmt.Errorf("%s contains a control character", name)
	}
	return nil
}

// Printable escapes whatever a terminal would act on or could not show.
func Printable(s string) string {
	var out strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if r != utf8.RuneError && unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.Quote(s[:size]), `"`))
		}
		s = s[size:]
	}
	return out.String()
}

// Short is Printable, cut to about the given number of bytes.
func Short(s string, maxBytes int) string {
	if len(s) <= maxBytes {
		return Printable(s)
	}
	for maxBytes > 0 && !utf8.RuneStart(s[maxBytes]) {
		maxBytes--
	}
	return Printable(s[:maxBytes]) + "…"
}

// Quote makes a value fit for an error message.
func Quote(s string) string { return `"` + Short(s, 80) + `"` }

// Count writes "1 user" or "3 users".
func Count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
