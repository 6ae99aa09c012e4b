// Package variant names the four ways to build "a new user gets 50 bonuses, once".
package variant

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/text"
)

// Variant is a message and a guard.
type Variant string

// Only Event is safe.
const (
	Command      Variant = "command"       // bonus.grant, no guard
	CommandDedup Variant = "command-dedup" // bonus.grant, a receipt
	EventNaive   Variant = "event-naive"   // user.registered, no guard
	Event        Variant = "event"         // user.registered, a receipt and a business key
)

// All lists the variants from worst to best.
func All() []Variant { return []Variant{Command, CommandDedup, EventNaive, Event} }

// SendsCommand reports whether the message is bonus.grant.
func (v Variant) SendsCommand() bool { return v == Command || v == CommandDedup }

// Unguarded reports whether the bonus service checks nothing at all.
func (v Variant) Unguarded() bool { return v == Command || v == EventNaive }

// UnmarshalText reads a variant as a person types it.
func (v *Variant) UnmarshalText(typed []byte) error {
	*v = Variant(strings.ToLower(strings.TrimSpace(string(typed))))
	if !slices.Contains(All(), *v) {
		return fmt.Errorf("unknown variant %s; choose from %v", text.Quote(string(typed)), All())
	}
	return nil
}

//go:embed migrations
var migrations embed.FS

// Adopt ties a database to the first variant that uses it, and refuses any
// other: one variant's guard knows nothing of the grants that another made.
func (v Variant) Adopt(ctx context.Context, db *sql.DB, log *slog.Logger) error {
	if err := postgres.Migrate(ctx, db, "variant", migrations); err != nil {
		return err
	}
	first, err := postgres.One[Variant](ctx, db, `
		INSERT INTO variant (name) VALUES ($1)
		ON CONFLICT (only_row) DO UPDATE SET name = variant.name RETURNING name`, v)
	switch {
	case err != nil:
		return fmt.Errorf("remember the variant: %w", err)
	case first != v:
		return fmt.Errorf("this database belongs to the variant %s, not %s; pass --variant %[1]s, or use an empty database", first, v)
	case v != Event:
		log.Warn("this variant is unsafe: it can grant twice, and exists to show that", "variant", v)
	}
	return nil
}
