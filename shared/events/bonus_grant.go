package events

import (
	"cmp"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/bonuslab/shared/strictjson"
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
