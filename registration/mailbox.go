package registration

import (
	"fmt"
	"strings"
	"unicode"

	"golang.org/x/net/idna"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"example.com/bonuslab/shared/problem"
)

// One mailbox can be spelt in several ways: in capitals, with ë as one character or as two,
// and with bücher.example as xn--bcher-kva.example. Its key is the same for all of them.

// mailboxKey is the key of an address from Form.clean. It keeps apart what
// a mail server keeps apart, such as ß and ss, dots, and what follows a +.
func mailboxKey(email string) string {
	if isOwnKey(email) {
		return email
	}
	at := strings.LastIndexByte(email, '@') + 1
	key := foldCase(email[:at]) + domainKey(email[at:])

	// New addresses with these are refused, but some may be stored.
	return strings.Map(func(r rune) rune {
		if invisible(r) {
			return -1
		}
		return r
	}, key)
}

// isOwnKey is true of most addresses. They need nothing in the column mailbox.
func isOwnKey(email string) bool { return isASCII(email) && !strings.Contains(email, "xn--") }

func domainKey(domain string) string {
	spelt, err := idna.Lookup.ToUnicode(domain)
	if err != nil {
		return foldCase(domain)
	}
	ascii, err := idna.Lookup.ToASCII(foldCase(spelt))
	if err != nil {
		return foldCase(domain)
	}
	return strings.TrimSuffix(ascii, ".")
}

// foldCase is for a text in lower case, in which some letters still have two forms: σ and ς are both Σ.
// Unicode's case folding chooses one of them.
func foldCase(lower string) string {
	parts := strings.Split(norm.NFD.String(lower), "ß") // which folding would turn into ss
	for i, part := range parts {
		parts[i] = cases.Fold().String(part)
	}
	folded := strings.Join(parts, "ß")

	// İ is i in lower case, but written as I and a dot above, it has kept the dot.
	return norm.NFC.String(strings.ReplaceAll(folded, "i\u0307", "i"))
}

func isASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r > unicode.MaxASCII })
}

func invisible(r rune) bool {
	return unicode.In(r,
		unicode.Cf, unicode.White_Space, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

// checkMailbox refuses an address that looks sound, and that no mail can reach.
func checkMailbox(email string) error {
	if isASCII(email) {
		return nil
	}
	for _, r := range email {
		if invisible(r) {
			return problem.Invalid(fmt.Sprintf("email holds the invisible character %U, "+
				"which often comes with pasting; type it again", r))
		}
	}
	domain := email[strings.LastIndexByte(email, '@')+1:]
	if _, err := idna.Lookup.ToASCII(domain); err != nil && !isASCII(domain) {
		return problem.Invalid("what follows the @ in email is not a domain name: " + err.Error())
	}
	return nil
}
