package giftcards

// The service's own messages.
const (
	source       = "/giftcards"
	dueType      = "giftcard.due"
	redeemedType = "giftcard.redeemed"
	refundedType = "giftcard.refunded"
)

// CardDue is the timer that the service sends to itself: "this card's time is up".
type CardDue struct {
	CardID string `json:"card_id"`
}

// Subject is the card.
func (m CardDue) Subject() string { return m.CardID }

// CardUsed is a fact, for other services: "so much was taken from this card", or "given back to it".
type CardUsed struct {
	CardID  string `json:"card_id"`
	Amount  int64  `json:"amount"`
	Version int64  `json:"version"` // the event's place in the card's stream
}

// Subject is the card.
func (m CardUsed) Subject() string { return m.CardID }
