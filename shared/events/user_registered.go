package events

import (
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"

	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/strictjson"
	"example.com/bonuslab/shared/text"
)

// RegistrationSource is the source of all that the registration service sends.
const RegistrationSource = "/registration"

// UserRegisteredType names the event, and its topic.
const UserRegisteredType = "user.registered"

// UserRegistered is a fact: "this user registered". It encodes as version 2.
type UserRegistered struct {
	UserID       string  `json:"user_id"`
	ReferralCode *string `json:"referral_code"`

	// Announced marks a user who registered before registration sent events.
	// The fact is as true as any, but it is no news.
	Announced bool `json:"announced,omitzero"`
}

// Subject is the user.
func (e UserRegistered) Subject() string { return e.UserID }

// Code is the referral code, or empty.
func (e UserRegistered) Code() string {
	if e.ReferralCode == nil {
		return ""
	}
	return *e.ReferralCode
}

// UserRegisteredV1 reads {"user_id"}.
func UserRegisteredV1(data []byte) (UserRegistered, error) {
	v1, err := strictjson.Object[struct {
		UserID string `json:"user_id"`
	}](data)
	if err != nil {
		return UserRegistered{}, err
	}
	return userRegistered("user_id", v1.UserID, nil)
}

// UserRegisteredV2 reads {"user_id", "referral_code", "announced"}.
func UserRegisteredV2(data []byte) (UserRegistered, error) {
	v2, err := strictjson.Object[struct {
		UserID       string         `json:"user_id"`
		ReferralCode *string        `json:"referral_code"`
		Announced    jsontext.Value `json:"announced"` // a sender may have had a field of this name already
	}](data)
	if err != nil {
		return UserRegistered{}, err
	}
	e, err := userRegistered("user_id", v2.UserID, v2.ReferralCode)
	e.Announced = v2.Announced.Kind() == 't'
	return e, err
}

// UserRegisteredV3 reads {"member": {"id"}, "referral": {"code"}}.
func UserRegisteredV3(data []byte) (UserRegistered, error) {
	v3, err := strictjson.Object[struct {
		Member struct {
			ID string `json:"id"`
		} `json:"member"`
		Referral struct {
			Code *string `json:"code"`
		} `json:"referral"`
	}](data)
	if err != nil {
		return UserRegistered{}, err
	}
	return userRegistered("member.id", v3.Member.ID, v3.Referral.Code)
}

func userRegistered(field, id string, code *string) (UserRegistered, error) {
	user, err := UserID(field, id)
	if err != nil {
		return UserRegistered{}, err
	}
	if code != nil {
		err = text.Check("the referral code", *code, limits.TextBytes)
	}
	return UserRegistered{UserID: user, ReferralCode: code}, err
}

// UserID checks a UUID in either letter case and returns it in lower case.
func UserID(field, value string) (string, error) {
	if value == "" {
		return "", fmt.Errorf("%s is missing", field)
	}
	id, err := uuid.Parse(value)
	if err != nil || len(value) != 36 {
		return "", fmt.Errorf("%s must be a UUID, found %s", field, text.Quote(value))
	}
	return id.String(), nil
}
