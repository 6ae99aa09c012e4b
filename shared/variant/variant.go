// Package variant names the ways to build "a new user gets 50 bonuses, once".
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

// Event is the safe variant: user.registered, a receipt and a business key.
const Event Variant = "event"

var all = []Variant{Event}

// All lists the variants in the order of the demo's columns.
func All() []Variant { return slices.Clone(all) }

// Names lists them for a person.
func Names() string { return strings.ReplaceAll(strings.Trim(fmt.Sprint(all), "[]"), " ", ", ") }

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

// Migrate creates or upgrades the tables in which a database remembers its variant. Adopt does that too.
func Migrate(ctx context.Context, db *sql.DB) error {
	return postgres.Migrate(ctx, db, "variant", migrations)
}

// Adopt ties a database to the first variant that uses it, and refuses any
// other: one variant's guard knows nothing of the grants that another made.
func (v Variant) Adopt(ctx context.Context, db *sql.DB, log *slog.Logger) error {
	switch first, err := v.remember(ctx, db); {
	case err != nil:
		return err
	case first.movable() && v == Event:
		return fmt.Errorf("this database belongs to the variant %s, not %s; "+
			"pass --variant %[1]s or, to move to events, "+
			"--from %[1]s until the cutover is done: see docs/commands-and-events.md", first, v)
	case first != v:
		return fmt.Errorf("this database belongs to the variant %s, not %s; "+
			"pass --variant %[1]s, or use an empty database", first, v)
	case v != Event:
		log.Warn("this variant is unsafe: it can grant twice, and exists to show that", "variant", v)
	}
	return nil
}

// movable says whether a database of this variant can move to Event.
func (v Variant) movable() bool { return strings.HasPrefix(string(v), "command") }

// remember returns the database's variant, which is v if it had none.
func (v Variant) remember(ctx context.Context, db *sql.DB) (Variant, error) {
	if err := Migrate(ctx, db); err != nil {
		return "", err
	}
	first, err := postgres.One[Variant](ctx, db, `
		INSERT INTO variant (name) VALUES ($1)
		ON CONFLICT (only_row) DO UPDATE SET name = variant.name RETURNING name`, v)
	if err != nil {
		return "", fmt.Errorf("remember the variant: %w", err)
	}
	return first, nil
}
