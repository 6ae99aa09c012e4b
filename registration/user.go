package registration

import (
	"cmp"
	"errors"
	"net/mail"
	"strings"
	"time"

	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/text"
)

// Form is the body of POST /users.
type Form struct {
	Email        string  `json:"email"`
	Name         *string `json:"name"`
	ReferralCode *string `json:"referral_code"`
}

// User is a registered user.
type User struct {
	ID string `json:"id"`
	Form
	RegisteredAt time.Time `json:"registered_at"`
}

const maxEmailBytes = 254 // RFC 5321

// clean gives the same form however it was typed, or says what is wrong with it.
func (f Form) clean() (Form, error) {
	email := strings.ToLower(strings.TrimSpace(f.Email))
	name, nameErr := optional("name", f.Name)
	code, codeErr := optional("referral_code", f.ReferralCode)
	return Form{email, name, code}, cmp.Or(checkEmail(email), nameErr, codeErr)
}

func checkEmail(email string) error {
	if email == "" {
		return errors.New("email is missing")
	}
	if err := text.Check("email", email, maxEmailBytes); err != nil {
		return err
	}
	if parsed, err := mail.ParseAddress(email); err != nil || parsed.Address != email {
		return errors.New("email must be one plain address, such as ada@example.com")
	}
	return nil
}

func optional(field string, value *string) (cleaned *string, err error) {
	if value != nil && strings.TrimSpace(*value) != "" {
		cleaned = new(strings.TrimSpace(*value))
		err = text.Check(field, *cleaned, limits.TextBytes)
	}
	return cleaned, err
}
