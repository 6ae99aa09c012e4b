package registration

import (
	"strings"
	"testing"
	"unicode"
)

func TestEveryLetterHasOneKeyInAllItsCases(t *testing.T) {
	t.Parallel()
	key := func(r rune) string { return mailboxKey(strings.ToLower("a" + string(r) + "@example.com")) }
	for r := range unicode.MaxRune {
		other := unicode.SimpleFold(r)
		if other != r && key(other) != key(r) {
			t.Errorf("%c (%U) has the key %+q, but %c (%U) has %+q", r, r, key(r), other, other, key(other))
		}
	}
}
