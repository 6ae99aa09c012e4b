package ledger

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"

	"example.com/bonuslab/shared/postgres"
)

// Two contracts may share a type, and each read versions of its own: see Contract.Leaves.

// leaveToOthers spares the parking of a message whose version a running contract reads, here or in another replica.
func (l *Ledger) leaveToOthers(ctx context.Context, tx *sql.Tx, outcomes []*outcome) error {
	var leavable []*outcome
	for _, o := range outcomes {
		if o.decision == UpdateRequired && o.consumer.leaves[o.SchemaVersion] != "" {
			leavable = append(leavable, o)
		}
	}
	if len(leavable) == 0 {
		return nil
	}

	live, err := postgres.Select[string](ctx, tx, `SELECT name FROM ledger_contracts c WHERE `+isLive)
	if err != nil {
		return err
	}
	for _, c := range l.enabled() { // even if our lease has run out
		live = append(live, c.name)
	}
	for _, o := range leavable {
		other := o.consumer.leaves[o.SchemaVersion]
		if slices.Contains(live, other) {
			o.set(LeftToAnother, fmt.Sprintf("version %d is for %s", o.SchemaVersion, other))
		}
	}
	return nil
}

// leavingTo names the contracts that leave a version to this one.
func (l *Ledger) leavingTo(reader *consumer) (names []string) {
	for _, c := range l.consumers {
		if slices.Contains(slices.Collect(maps.Values(c.leaves)), reader.name) {
			names = append(names, c.name)
		}
	}
	return names
}

// sharing lists "A B" for each contract A that leaves a version to a contract B.
func (l *Ledger) sharing() (pairs []string) {
	for _, c := range l.consumers {
		for _, other := range c.leaves {
			pairs = append(pairs, c.name+" "+other)
		}
	}
	return pairs
}
