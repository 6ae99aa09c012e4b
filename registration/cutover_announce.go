package registration

import (
	"context"
	"database/sql"
	"time"

	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/outbox"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/variant"
	"example.com/bonuslab/shared/web"
)

// Announce asks for step 4 of the move from commands to events: each user who has no user.registered gets one.
type Announce struct {
	operation.Request `embed:""`

	All    bool `json:"all" required:"" help:"Every user who has no user.registered."`
	Rate   int  `json:"rate" placeholder:"N" help:"At most this many users a second."`
	DryRun bool `json:"dry_run" help:"Only count them."`
}

// Announced is the result of an Announce.
type Announced struct {
	Users     int64 `json:"users"`
	Announced int64 `json:"announced"`
	DryRun    bool  `json:"dry_run"`
}

// lacksEvent is SQL about the row u of users. A user whose messages were all pruned may have had an
// event. Until the move is finished, it counts as lacking: a second event is harmless, and a lost command is not.
const lacksEvent = `coalesce(
	(SELECT NOT bool_or(topic = '` + events.UserRegisteredType + `') FROM outbox WHERE subject = u.id::text),
	EXISTS (SELECT FROM variant_move WHERE NOT finished) OR NOT EXISTS (SELECT FROM outbox_pruned WHERE topic = '` + events.UserRegisteredType + `'))`

// oneWriter keeps announce and forget from writing about the same user at once.
const oneWriter = `SELECT pg_advisory_xact_lock(hashtext('registration: announce or forget'))`

func (u users) announce(ctx context.Context, a Announce, progress web.Progress) (result Announced, err error) {
	op, err := a.Begin("announce", "all users")
	switch {
	case err != nil:
		return result, err
	case !a.All || a.Rate < 0:
		return result, problem.Invalid("announce needs --all, and a --rate that is not negative")
	case u.variant != variant.Event && !a.DryRun:
		return result, problem.Conflict("announce refused: this replica still sends commands; first restart every replica with --variant event --from " + string(u.variant))
	}
	total, err := postgres.One[int64](ctx, u.db, `SELECT count(*) FROM users`)
	if result.DryRun = a.DryRun; err == nil && !a.DryRun {
		err = u.outbox.Record(ctx, u.db, op)
	}
	size, began := limits.BatchMessages, time.Now()
	if a.Rate > 0 {
		size = min(size, max(1, a.Rate/10))
	}
	for after, more := "00000000-0000-0000-0000-000000000000", true; more && err == nil; progress(result.Users, total) {
		if a.Rate > 0 && !a.DryRun {
			wait.Pause(ctx, time.Until(began.Add(time.Duration(result.Announced)*time.Second/time.Duration(a.Rate))), nil)
		}
		err = pgtx.Run(ctx, u.db, pgtx.ByIndex, func(tx *sql.Tx) error {
			page, missing, err := missingEvents(ctx, tx, after, size)
			if more = len(page) > 0; more {
				after, result.Users, result.Announced = page[len(page)-1].ID, result.Users+int64(len(page)), result.Announced+int64(len(missing))
			}
			if err != nil || a.DryRun || len(missing) == 0 {
				return err
			}
			return outbox.Backfill(ctx, tx, op, missing)
		})
		if err == nil && !a.DryRun { // so that the progress is the bus's, and Ctrl-C stops the sending too
			err = u.outbox.AwaitBackfill(ctx, 2*limits.BatchMessages)
		}
	}
	if err != nil || a.DryRun {
		return result, err
	}
	return result, u.outbox.AwaitBackfill(ctx, 0)
}

type storedUser struct {
	ID           string
	ReferralCode *string
	RegisteredAt time.Time
	LacksEvent   bool
}

// missingEvents reads a page of users, and makes the events that they lack.
func missingEvents(ctx context.Context, tx *sql.Tx, after string, size int) (page []storedUser, missing []events.Envelope, err error) {
	if err = postgres.Exec(ctx, tx, oneWriter); err == nil {
		page, err = postgres.Select[storedUser](ctx, tx, `
			SELECT id, referral_code, registered_at, `+lacksEvent+` FROM users u WHERE id > $1 ORDER BY id LIMIT $2`, after, size)
	}
	for _, user := range page {
		if !user.LacksEvent {
			continue
		}
		e, err := events.New(events.RegistrationSource, events.UserRegisteredType, 2,
			events.UserRegistered{UserID: user.ID, ReferralCode: user.ReferralCode, Announced: true})
		if err != nil {
			return nil, nil, err
		}
		e.ID, e.Time = "announced-"+user.ID, user.RegisteredAt.UTC() // the same message, even after a restore
		missing = append(missing, e)
	}
	return page, missing, err
}
