package events

import (
	"cmp"
	"errors"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/strictjson"
	"example.com/bonuslab/shared/text"
)

// BonusGrantType names the command, and its topic.
const BonusGrantType = "bonus.grant"

const maxGrant = 1_000_000

// BonusGrant is a command: "give this user so many bonuses".
type BonusGrant struct {
	UserID string `json:"user_id"`
	Amount int64  `json:"amount"`
}

// Subject is the user.
func (c BonusGrant) Subject() string { return c.UserID }

// BonusGrantV1 reads {"user_id", "amount"}.
func BonusGrantV1(data []byte) (BonusGrant, error) {
	v1, err := strictjson.Object[struct {
		UserID string         `json:"user_id"`
		Amount jsontext.Value `json:"amount"`
	}](data)
	if err != nil {
		return BonusGrant{}, err
	}
	user, userErr := UserID("user_id", v1.UserID)
	amount, amountErr := strictjson.Whole("amount", v1.Amount, maxGrant)
	return BonusGrant{UserID: user, Amount: amount}, cmp.Or(userErr, amountErr)
}

// KeyedGrant is version 2 of that command, which says why: "for goodwill:ticket-812".
// Each sender gets one grant for each key, so it is safe to send twice.
type KeyedGrant struct {
	UserID string `json:"user_id"`
	Amount int64  `json:"amount"`
	Key    string `json:"key"`
}

// Subject is the user.
func (c KeyedGrant) Subject() string { return c.UserID }

// BonusGrantV2 reads {"user_id", "amount", "key"}. Spaces around the key do not count.
func BonusGrantV2(data []byte) (KeyedGrant, error) {
	grant, err := BonusGrantV1(data)
	if err != nil {
		return KeyedGrant{}, err
	}
	v2, err := strictjson.Object[struct {
		Key string `json:"key"`
	}](data)
	if err != nil {
		return KeyedGrant{}, err
	}
	key := strings.TrimSpace(v2.Key)
	if key == "" {
		return KeyedGrant{}, errors.New("key is missing")
	}
	if err := text.Check("key", key, limits.IDBytes); err != nil {
		return KeyedGrant{}, err
	}
	return KeyedGrant{UserID: grant.UserID, Amount: grant.Amount, Key: key}, nil
}
