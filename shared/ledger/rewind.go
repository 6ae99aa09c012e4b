package ledger

import "example.com/bonuslab/shared/operation"

// Rewind asks for the bus to be read again from its start. A message that has a receipt is skipped.
// Only a service can do that: the ledger does not control its broker.
type Rewind struct {
	operation.Request
	// WithoutPruned ends a gap even though the bus has pruned some of its messages.
	WithoutPruned bool `json:"without_pruned,omitzero"`
}

// Rewound is the result of a Rewind.
type Rewound struct {
	operation.Operation
	Gone []string `json:"gone,omitempty"` // what the bus has pruned, and cannot bring again
}
