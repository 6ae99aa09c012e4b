package exercises

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/workshop/exercises/internal/check"
	"example.com/bonuslab/workshop/internal/story"
)

// This file has the parts from which the exercises build their searches.

// What may go wrong in a search.
var (
	noFaults    = upTo(1)
	oneCrash    = upTo(1, explore.Crash)
	oneRepeat   = upTo(1, explore.Repeat)
	oneNewID    = upTo(1, explore.NewID)
	muchLater   = upTo(1, explore.Repeat, explore.Later)
	oneBreak    = upTo(1, explore.Error, explore.LostReply)
	racingTwins = upTo(2, explore.Switch, explore.Repeat, explore.NewID) // two consumers get the same fact
)

// anyFault leaves out broken connections, which mostly end as a crash does.
var anyFault = []explore.Fault{
	explore.Repeat, explore.NewID, explore.Later, explore.Reorder, explore.Switch, explore.Crash,
}

// upTo allows so many faults of these kinds in one schedule. With Switch there are two consumers.
func upTo(faults int, kinds ...explore.Fault) explore.Bounds {
	all := append(slices.Clone(anyFault), explore.Error, explore.LostReply)
	others := slices.DeleteFunc(all, func(f explore.Fault) bool { return slices.Contains(kinds, f) })
	return explore.Bounds{Faults: faults, Without: others}
}

// alone is upTo for any fault that one consumer can meet.
func alone(faults int) explore.Bounds {
	return upTo(faults, explore.Repeat, explore.NewID, explore.Later, explore.Reorder, explore.Crash)
}

// delivering is a search in which a plain handler gets some messages, on bonus's tables.
func delivering[T events.Data](handle Handler[T], bounds explore.Bounds, facts ...fact) check.Search {
	s := check.Search{Subject: explore.Subject{Migrate: bonusTables(), Handler: plain(handle), Bounds: bounds}}
	for _, f := range facts {
		s.Subject.Messages = append(s.Subject.Messages, f.message)
		s.Setting.Messages = append(s.Setting.Messages, story.Message{User: story.WithNames(f.user), Says: f.says})
	}
	return s
}

// fact is a message, and what it means.
type fact struct {
	message    *message.Message
	user, says string
}

// registered returns a user.registered for each user.
func registered(users ...string) (facts []fact) {
	for _, user := range users {
		m := event(events.RegistrationSource, events.UserRegisteredType, 2, events.UserRegistered{UserID: user})
		facts = append(facts, fact{message: m, user: user, says: story.WithNames(user) + " registered"})
	}
	return facts
}

// sentAt is the time of the messages. It is not today, so today's date in a table must come from the clock.
var sentAt = time.Now().UTC().AddDate(0, 0, -3).Truncate(time.Second)

func event(source, eventType string, schemaVersion int, data events.Data) *message.Message {
	e, _ := events.New(source, eventType, schemaVersion, data) // ours have only strings and numbers
	e.Time = sentAt
	payload, _ := e.Marshal()
	return message.NewMessage(e.ID, payload)
}

// setup is a step in preparing the database from which each schedule starts.
type setup = func(context.Context, *sql.DB) error

// bonusTables makes the tables of the bonus service, and then takes the further steps.
func bonusTables(steps ...setup) setup {
	return func(ctx context.Context, db *sql.DB) error {
		if _, err := newLedger(ctx, db); err != nil {
			return err
		}
		migrate := explore.Migrations(bonus.Options{}.Service().Migrations)
		for _, step := range append([]setup{migrate, laterFunctions}, steps...) {
			if err := step(ctx, db); err != nil {
				return err
			}
		}
		return nil
	}
}

func newLedger(ctx context.Context, db *sql.DB, contracts ...ledger.Consumer) (*ledger.Ledger, error) {
	return ledger.New(ctx, db, ledger.Config{Contracts: contracts, Log: slog.New(slog.DiscardHandler)})
}

// plain runs a handler in a transaction of its own. One that has ended that transaction fails from then on, as it
// does in the service. Otherwise its guard would let the next try succeed, and hide the mistake.
func plain[T events.Data](handle Handler[T]) func(*explore.Process) message.NoPublishHandlerFunc {
	return func(p *explore.Process) message.NoPublishHandlerFunc {
		var last error
		inTransaction := explore.Plain(withLaterFunctions(handle))(p)
		return func(m *message.Message) error {
			if !errors.Is(last, sql.ErrTxDone) {
				last = inTransaction(m)
			}
			return last
		}
	}
}

// handled gives a message to a handler.
func handled[T events.Data](handle Handler[T], m *message.Message) setup {
	return func(_ context.Context, db *sql.DB) error {
		receive := explore.Plain(handle)(&explore.Process{DB: db})
		return receive(m)
	}
}

// annSpendsAtOnce empties ann's account as her first grant is committed.
// It is a trigger, so that the spend is a part of the story, for an answer in any language.
var annSpendsAtOnce = explore.SQL(`
	CREATE FUNCTION spend_all() RETURNS trigger LANGUAGE plpgsql AS $$
	BEGIN
		INSERT INTO account_events (user_id, version, type, amount, cause_key)
		SELECT user_id, version + 1, 'spent', balance, 'a purchase' FROM balances WHERE user_id = NEW.user_id;
		UPDATE balances SET balance = 0, version = version + 1 WHERE user_id = NEW.user_id;
		RETURN NULL;
	END $$;
	CREATE CONSTRAINT TRIGGER spend_all AFTER INSERT ON account_events INITIALLY DEFERRED
	FOR EACH ROW WHEN (NEW.user_id = '` + ann + `' AND NEW.version = 1) EXECUTE FUNCTION spend_all()`)

// onLedger runs a search as the real service would, which parks a message that keeps failing.
func onLedger(s check.Search, contracts ...ledger.Consumer) check.Search {
	s.Handler = nil
	s.Ledger = explore.Contracts(contracts...)
	return s
}
