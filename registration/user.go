package registration

import (
	"errors"
	"net/mail"
	"strings"
	"time"

	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/text"
)

// Form is the body of POST /users. A digest of its JSON is stored with each Idempotency-Key, so keep the fields' order.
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
	if err := checkEmail(email); err != nil {
		return Form{}, err
	}
	name, err := optional("name", f.Name)
	if err != nil {
		return Form{}, err
	}
	code, err := optional("referral_code", f.ReferralCode)
	if err != nil {
		return Form{}, err
	}
	return Form{Email: email, Name: name, ReferralCode: code}, nil
}

func checkEmail(email string) error {
	if email == "" {
		return errors.New("email is missing")
	}
	if err := text.Check("email", email, maxEmailBytes); err != nil {
		return err
	}
	parsed, err := mail.ParseAddress(email)
	if err != nil || parsed.Address != email {
		return errors.New("email must be one plain address, such as ada@example.com")
	}
	return nil
}

// optional trims a field that may be left out. One that is blank is left out.
func optional(field string, typed *string) (*string, error) {
	if typed == nil {
		return nil, nil
	}
	value := strings.TrimSpace(*typed)
	if value == "" {
		return nil, nil
	}
	return &value, text.Check(field, value, limits.TextBytes)
}
