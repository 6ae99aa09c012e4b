package ledger

import (
	"context"
	"database/sql"
	"slices"

	"example.com/bonuslab/shared/postgres"
)

// Only a replay sends history to another system. A contract's history is the messages that the
// ledger received before the contract first ran, or while it was retired. A resend, a rewind or
// a move to another bus brings them all again, and nobody who starts one means to mail every old user.

// skipHistory decides the deliveries of history, and returns the others.
// It takes no receipt, so that a replay can still make the call.
func (c *consumer) skipHistory(ctx context.Context, tx *sql.Tx, accepted []*outcome) ([]*outcome, error) {
	delivered := slices.DeleteFunc(slices.Clone(accepted), func(o *outcome) bool { return o.replayed })
	history, err := c.findHistory(ctx, tx, delivered)
	if err != nil {
		return nil, err
	}
	for _, i := range history {
		delivered[i].set(Suppressed, c.historyReason())
	}
	return acceptedBy(c, accepted), nil
}

// findHistory returns indexes. A pruned message is stored again under a new number, but any consumer's
// receipt has its first. A message is no history if the contract has a receipt, or parked it when it was new.
func (c *consumer) findHistory(ctx context.Context, tx *sql.Tx, delivered []*outcome) ([]int, error) {
	if len(delivered) == 0 {
		return nil, nil
	}
	return postgres.Select[int](ctx, tx, `
		SELECT n - 1 FROM ledger_contracts, unnest($2::text[], $3::text[]) WITH ORDINALITY AS k (id, source, n)
		WHERE name = $1 AND history_until > 0
		AND history_until >= least(
			(SELECT min(number) FROM (SELECT number FROM ledger_inbox WHERE id = k.id AND source = k.source OFFSET 0) i),
			(SELECT min(inbox) FROM ledger_receipts WHERE id = k.id AND source = k.source))
		AND (SELECT true FROM ledger_receipts WHERE id = k.id AND source = k.source AND consumer = $1) IS NULL
		AND (
			SELECT true FROM ledger_inbox i JOIN ledger_parked p ON p.inbox = i.number AND p.at = i.received_at
			WHERE i.id = k.id AND i.source = k.source AND i.number <= history_until AND p.consumer = $1
			LIMIT 1) IS NULL`,
		c.name, ids(delivered), sources(delivered))
}

func (c *consumer) historyReason() string {
	const reason = "no call: the message first came before this contract ran, or while it was retired; " +
		"a replay would send it"
	if c.unguarded || !c.idempotent {
		return reason + ", but needs a contract with receipts and an idempotent receiver"
	}
	return reason
}
