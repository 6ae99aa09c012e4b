package bonus

import (
	"context"
	"database/sql"
	"embed"
	"errors"

	"github.com/lib/pq"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/variant"
)

// These variants exist to fail. Nothing else in the service refers to this
// file or to on_grant_command.go, so a team can delete both.

// UnsafeSource is this file, for showing it.
//
//go:embed unsafe_variants.go
var UnsafeSource embed.FS

func init() {
	otherVariants[variant.Command] = Options.commandContracts
	otherVariants[variant.CommandDedup] = Options.commandContracts
	otherVariants[variant.EventNaive] = Options.naiveContracts
}

func (o Options) commandContracts() (all []ledger.Consumer, enabled []string) {
	c := ledger.Contract[events.BonusGrant]{
		Name:          commandContract,
		Owner:         owner,
		Sources:       o.Sources,
		Type:          events.BonusGrantType,
		Readers:       ledger.Readers[events.BonusGrant]{1: events.BonusGrantV1},
		ResultVersion: 1,
		Effect:        orTwin(o, ledger.Handle(grantUnlessFenced), grantAllAsTold),
		Unguarded:     o.Variant.Unguarded() || o.ReceiptsOff,
	}
	return []ledger.Consumer{c}, []string{c.Name}
}

// grantUnlessFenced parks at once a command that the database refuses during a cutover.
func grantUnlessFenced(ctx context.Context, tx *sql.Tx, m Command) (bool, error) {
	done, err := GrantAsTold(ctx, tx, m)
	if refusal, ok := errors.AsType[*pq.Error](err); ok && refusal.Constraint == "cutover_fence" {
		return false, ledger.Permanent(err)
	}
	return done, err
}

func (o Options) naiveContracts() (all []ledger.Consumer, enabled []string) {
	o.ReceiptsOff = true
	return o.eventContracts(orTwin(o, ledger.Handle(grantNaively), grantAllNaively))
}

// grantNaively checks nothing. It shows that an
// event alone is no safer than a command.
func grantNaively(
	ctx context.Context, tx *sql.Tx, m Event,
) (bool, error) {
	return true, AddGrant(ctx, tx, m, WelcomeBonus)
}

// grantAllNaively is the batch twin of grantNaively.
func grantAllNaively(ctx context.Context, tx *sql.Tx, batch []Event) ([]Event, error) {
	return batch, addGrants(ctx, tx, batch, func(Event) int64 { return WelcomeBonus })
}

// grantAllAsTold is the batch twin of GrantAsTold.
func grantAllAsTold(ctx context.Context, tx *sql.Tx, batch []Command) ([]Command, error) {
	return batch, addGrants(ctx, tx, batch, func(m Command) int64 { return m.Data.Amount })
}
