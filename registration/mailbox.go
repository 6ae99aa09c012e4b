package registration

import (
	"fmt"
	"strings"
	"unicode"

	"golang.org/x/net/idna"
	"golang.org/x/text/unicode/norm"
)

// One mailbox can be spelt in several ways: ë as one character or as two, and
// bücher.example as xn--bcher-kva.example. Its key is the same for all of them.

// mailboxKey keeps apart what a mail server keeps apart, such as ß and ss, dots, and what follows a +.
func mailboxKey(email string) string {
	if email = strings.TrimSpace(email); isASCII(email) {
		return strings.ToLower(email)
	}
	at := strings.LastIndexByte(email, '@') + 1
	local, domain := norm.NFC.String(strings.ToLower(norm.NFC.String(email[:at]))), strings.ToLower(email[at:])
	if ascii, err := idna.Lookup.ToASCII(email[at:]); err == nil {
		domain = strings.TrimSuffix(ascii, ".")
	}
	// New addresses with these are refused, but some may be stored.
	return strings.Map(func(r rune) rune {
		if invisible(r) {
			return -1
		}
		return r
	}, local+domain)
}

func isASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r > unicode.MaxASCII })
}

func invisible(r rune) bool {
	return unicode.In(r, unicode.Cf, unicode.White_Space, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

// unusable says why no mail can reach an address that looks sound.
type unusable struct{ error }

func checkMailbox(email string) error {
	if isASCII(email) {
		return nil
	}
	for _, r := range email {
		if invisible(r) {
			return unusable{fmt.Errorf("email holds the invisible character %U, which often comes with pasting; type it again", r)}
		}
	}
	domain := email[strings.LastIndexByte(email, '@')+1:]
	if _, err := idna.Lookup.ToASCII(domain); err != nil && !isASCII(domain) {
		return unusable{fmt.Errorf("what follows the @ in email is not a domain name: %w", err)}
	}
	return nil
}
