package events

import (
	"cmp"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/bonuslab/shared/strictjson"
)

// BonusSource is the source of all that the bonus service sends.
const BonusSource = "/bonus"

// BonusSpentType names the event, and its topic.
const BonusSpentType = "bonus.spent"

// maxWhole is the largest whole number that every JSON reader holds exactly.
const maxWhole = 1<<53 - 1

// BonusSpent is a fact: "this user spent so many bonuses".
type BonusSpent struct {
	UserID  string `json:"user_id"`
	Amount  int64  `json:"amount"`
	Version int64  `json:"version"` // the spend's place in the account's stream
}

// Subject is the user.
func (e BonusSpent) Subject() string { return e.UserID }

// BonusSpentV1 reads {"user_id", "amount", "version"}.
func BonusSpentV1(data []byte) (BonusSpent, error) {
	v1, err := strictjson.Object[struct {
		UserID  string         `json:"user_id"`
		Amount  jsontext.Value `json:"amount"`
		Version jsontext.Value `json:"version"`
	}](data)
	if err != nil {
		return BonusSpent{}, err
	}
	user, userErr := UserID("user_id", v1.UserID)
	amount, amountErr := strictjson.Whole("amount", v1.Amount, maxWhole)
	version, versionErr := strictjson.Whole("version", v1.Version, maxWhole)
	return BonusSpent{UserID: user, Amount: amount, Version: version}, cmp.Or(userErr, amountErr, versionErr)
}
