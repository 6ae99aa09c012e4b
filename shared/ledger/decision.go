package ledger

import "slices"

// Decision is what a consumer made of one delivery.
type Decision string

// The first three leave or find a receipt, unless the reason of a Suppressed says otherwise.
// The fourth is for Contract.Leaves. The others park the message.
const (
	Recorded       Decision = "effect-recorded"
	Suppressed     Decision = "duplicate-or-replay-suppressed"
	AlreadyPresent Decision = "effect-already-present"
	LeftToAnother  Decision = "left-to-another-contract"

	UpdateRequired   Decision = "contract-update-required"
	EnvelopeRejected Decision = "envelope-rejected"
	PayloadRejected  Decision = "payload-rejected"
	IdentityConflict Decision = "identity-conflict"
	HandlerFailed    Decision = "handler-failed"
	ManualDecision   Decision = "manual-decision-required"
)

// These two are about a delivery in the queue. They neither leave a receipt nor park.
const (
	Retrying Decision = "retrying"             // it waits for another try; shown with the evidence, and not stored
	Dropped  Decision = "dropped-when-retired" // an operator has retired the contract before it had the message
)

// usualReasons are not stored with each row.
var usualReasons = map[Decision]string{
	Recorded:       "the effect was written",
	Suppressed:     "a receipt for this source and id exists",
	AlreadyPresent: "no receipt, but the business key says that it is done",
	Dropped:        "the contract was retired while the message waited for it",
}

// Parks says whether the decision sets its message aside for a person.
func (d Decision) Parks() bool {
	return !slices.Contains([]Decision{Recorded, Suppressed, AlreadyPresent, LeftToAnother, Retrying, Dropped}, d)
}

// DeliveryKind is how a message reached a consumer.
type DeliveryKind string

// The bus brings the first two, and an operator the others. In each pair, the
// difference is whether the consumer has evidence for the message already.
const (
	InitialDelivery   DeliveryKind = "initial-delivery"
	DuplicateDelivery DeliveryKind = "duplicate-delivery"
	HistoricalReplay  DeliveryKind = "historical-replay"
	ControlledReplay  DeliveryKind = "controlled-replay"
)

func deliveryKind(replayed, seen bool) DeliveryKind {
	switch {
	case replayed && seen:
		return ControlledReplay
	case replayed:
		return HistoricalReplay
	case seen:
		return DuplicateDelivery
	}
	return InitialDelivery
}
