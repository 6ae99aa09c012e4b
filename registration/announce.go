package registration

import (
	"context"
	"database/sql"
	"time"

	"github.com/google/uuid"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/outbox"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/variant"
	"example.com/bonuslab/shared/web"
)

// Announce asks that each user for whom the outbox has no user.registered gets one:
// after a move from commands to events, or if a service needs what a prune has removed.
type Announce struct {
	operation.Request `embed:""`

	All    bool `json:"all" required:"" help:"Every user for whom the outbox has no user.registered."`
	Rate   int  `json:"rate" placeholder:"N" help:"At most this many users a second."`
	DryRun bool `json:"dry_run" help:"Only count them."`
}

// Announced is the result of an Announce.
type Announced struct {
	Users     int64 `json:"users"`
	Announced int64 `json:"announced"`
	DryRun    bool  `json:"dry_run"`
}

// lacksEvent is SQL about the row u of users. A user whose event was pruned gets another: that is harmless.
const lacksEvent = `(SELECT true FROM outbox WHERE subject = u.id::text AND topic = 'user.registered' LIMIT 1) IS NULL`

// oneWriter keeps announce and forget from writing about the same user at once.
const oneWriter = `SELECT pg_advisory_xact_lock(hashtext('registration: announce or forget'))`

func (u users) announce(ctx context.Context, request Announce, progress web.Progress) (Announced, error) {
	op, err := request.Begin("announce", "all users")
	if err != nil {
		return Announced{}, err
	}
	if !request.All || request.Rate < 0 {
		return Announced{}, problem.Invalid("announce needs --all, and a --rate that is not negative")
	}
	a := announcer{
		users:   u,
		request: request,
		op:      op,
		began:   time.Now(),
		after:   uuid.Nil.String(),
		result:  Announced{DryRun: request.DryRun},
	}
	if request.DryRun {
		err = a.eachPage(ctx, progress)
	} else {
		err = a.send(ctx, progress)
	}
	return a.result, err
}

// announcer is one run of announce.
type announcer struct {
	users
	request Announce
	op      operation.Operation
	began   time.Time
	after   string // the id of the last user who is done
	result  Announced
}

func (a *announcer) send(ctx context.Context, progress web.Progress) error {
	if a.variant != variant.Event {
		return problem.Conflict("announce refused: this replica still sends commands; " +
			"first restart every replica with --variant event --from " + string(a.variant))
	}
	if err := outbox.RecordOperation(ctx, a.db, a.op); err != nil {
		return err
	}
	if err := a.eachPage(ctx, progress); err != nil {
		return err
	}
	return a.outbox.AwaitBackfill(ctx, 0)
}

func (a *announcer) eachPage(ctx context.Context, progress web.Progress) error {
	total, err := postgres.One[int64](ctx, a.db, `SELECT count(*) FROM users`)
	if err != nil {
		return err
	}
	for {
		page, err := a.announcePage(ctx)
		if err != nil || len(page) == 0 {
			return err
		}
		a.after = page[len(page)-1].ID
		a.result.Users += int64(len(page))
		if !a.request.DryRun {
			if err := a.keepPace(ctx); err != nil {
				return err
			}
		}
		progress(a.result.Users, total)
	}
}

// keepPace waits for the bus, so that the progress is the bus's and Ctrl-C stops the
// sending too. Then it waits for --rate.
func (a *announcer) keepPace(ctx context.Context) error {
	if err := a.outbox.AwaitBackfill(ctx, 2*limits.BatchMessages); err != nil {
		return err
	}
	if a.request.Rate == 0 {
		return nil
	}
	due := a.began.Add(time.Duration(a.result.Announced) * time.Second / time.Duration(a.request.Rate))
	select {
	case <-time.After(time.Until(due)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

type storedUser struct {
	ID           string
	ReferralCode *string
	RegisteredAt time.Time
	LacksEvent   bool
}

// announcePage reads the next users, and adds the events that they lack to the outbox.
func (a *announcer) announcePage(ctx context.Context) (page []storedUser, err error) {
	err = postgres.InTx(postgres.ByIndex(ctx), a.db, func(tx *sql.Tx) error {
		if err := postgres.Exec(ctx, tx, oneWriter); err != nil {
			return err
		}
		page, err = postgres.Select[storedUser](ctx, tx, `
			SELECT id, referral_code, registered_at, `+lacksEvent+` FROM users u WHERE id > $1 ORDER BY id LIMIT $2`,
			a.after, a.pageSize())
		if err != nil {
			return err
		}
		missing, err := missingEvents(page)
		if err != nil {
			return err
		}
		a.result.Announced += int64(len(missing))
		if a.request.DryRun || len(missing) == 0 {
			return nil
		}
		return outbox.Backfill(ctx, tx, a.op, missing)
	})
	return page, err
}

// pageSize is a tenth of a second's users, if there is a rate.
func (a *announcer) pageSize() int {
	if a.request.Rate == 0 {
		return limits.BatchMessages
	}
	return min(limits.BatchMessages, max(1, a.request.Rate/10))
}

func missingEvents(page []storedUser) ([]events.Envelope, error) {
	var missing []events.Envelope
	for _, user := range page {
		if !user.LacksEvent {
			continue
		}
		e, err := events.New(events.RegistrationSource, events.UserRegisteredType, 2,
			events.UserRegistered{UserID: user.ID, ReferralCode: user.ReferralCode, Announced: true})
		if err != nil {
			return nil, err
		}
		// It is the same message each time, even after a restore.
		e.ID = "announced-" + user.ID
		e.Time = user.RegisteredAt.UTC()
		missing = append(missing, e)
	}
	return missing, nil
}
