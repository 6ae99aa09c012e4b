package explore_test

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/google/uuid"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/shared/ledger"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
)

func TestTheDefaultRuleJudgesTheZooWithoutBeingToldTheAnswer(t *testing.T) {
	t.Parallel()
	for name, verdict := range map[string]explore.Verdict{
		"look then insert":              explore.Failed,
		"ack first":                     explore.Failed,
		"read, add, write":              explore.Failed,
		"save then publish":             explore.Failed,
		"publish then save":             explore.Failed,
		"a call inside the transaction": explore.Failed,
		"the insert is the check":       explore.Held,
		"an outbox":                     explore.Held,
		"the newest version wins":       explore.Held,
	} {
		s := exhibit(name)
		s.Rule = explore.Rule{}
		s.Bounds.Faults = 2
		Equal(t, name, search(t, s).Verdict, verdict)
	}
}

func TestTheDefaultRuleTakesAnyOrderAndShowsTheRowsThatDiffer(t *testing.T) {
	t.Parallel()
	anyOrder := exhibit("last writer wins")
	anyOrder.Rule = explore.Rule{}
	anyOrder.Bounds.Faults = 1
	Contains(t, words(search(t, anyOrder)), "Held", "The result depends on the order")

	twice := exhibit("no guard")
	twice.Rule = explore.Rule{}
	result := search(t, twice)
	Equal(t, "expected", result.Expected, "grants: user_id=ann amount=50")
	Equal(t, "found", result.Found, "grants: user_id=ann amount=50\ngrants: user_id=ann amount=50")
}

func TestTheDefaultRuleNamesWhatItWouldHaveToIgnore(t *testing.T) {
	t.Parallel()
	s := subject(func(p *explore.Process, m *message.Message) error {
		return postgres.Exec(m.Context(), p.DB, `
			INSERT INTO grants (user_id, cause, seen, secret) VALUES ('ann', $1, $2, $3) ON CONFLICT DO NOTHING`,
			m.UUID, time.Now(), rand.Text())
	}, "ann")
	s.Migrate = explore.SQL(`
		CREATE TABLE grants (
			id serial, token uuid DEFAULT gen_random_uuid(), at timestamptz DEFAULT now(),
			user_id text UNIQUE, cause text, seen timestamptz, secret text
		)`)
	s.Rule = explore.Rule{}
	Contains(t, words(search(t, s)), "Stopped", "secret=", `Rule.Ignore: []string{"grants.secret"}`)

	s.Rule.Ignore = []string{" Grants.Secret"}
	Contains(t, words(search(t, s)), "Held", "not compared: grants.id, grants.token, Grants.Secret")
}

// order writes an order and its receipt. Their ids and times come from Go, and no DEFAULT tells of them.
func order(amount, orderOfReceipt string) explore.Subject {
	s := subject(func(p *explore.Process, m *message.Message) error {
		return postgres.InTx(m.Context(), p.DB, func(tx *sql.Tx) error {
			id := uuid.New()
			first, err := postgres.Changed(m.Context(), tx,
				`INSERT INTO orders VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
				id, string(m.Payload), time.Now(), time.Now().AddDate(0, 0, 30))
			if err != nil || !first {
				return err
			}
			details := fmt.Sprintf(`{"id": %q, "at": %q, "ms": %d}`,
				uuid.New(), time.Now().Format(time.RFC3339Nano), time.Now().UnixMilli())
			return postgres.Exec(m.Context(), tx, `
				INSERT INTO receipts SELECT `+orderOfReceipt+`,
					$2::jsonb || jsonb_build_object('amount', `+amount+`, 'for', $3::text)
				WHERE $1::uuid IS NOT NULL`, id, details, string(m.Payload))
		})
	}, "ann", "bob")
	s.Rule = explore.Rule{}
	s.Bounds.Faults = 2
	s.Migrate = explore.SQL(`
		CREATE TABLE orders (id uuid PRIMARY KEY, buyer text UNIQUE, at timestamptz, expires timestamptz);
		CREATE TABLE receipts (of uuid REFERENCES orders, details jsonb)`)
	return s
}

func TestNewIDsAndTimesNeedNoIgnoreAndHideNothingElse(t *testing.T) {
	t.Parallel()
	right := search(t, order(`50`, `$1`))
	Equal(t, "verdict of "+right.String(), right.Verdict, explore.Held)

	// Of two at once, each takes itself for the first.
	Contains(t, words(search(t, order(`(SELECT count(*) FROM orders)`, `$1`))),
		"Failed", `"id": "(a new id)"`, `"at": "now"`, `"amount": 2`)
	// If the other has committed meanwhile, the receipt goes to that one's order.
	Contains(t, words(search(t, order(`50`, `(SELECT id FROM orders ORDER BY at DESC LIMIT 1)`))),
		"Failed", "of=(new id ")
}

func TestTheDefaultRuleSeesAMovedTimeAndAWrongReference(t *testing.T) {
	t.Parallel()
	renew := statements(`UPDATE plans SET active = true, touched = now(), paid_until = paid_until + 30`)
	renewal := within(only(1, explore.Repeat), subject(renew, "ann"))
	renewal.Rule = explore.Rule{}
	renewal.Migrate = explore.SQL(`
		CREATE TABLE plans (active boolean, touched timestamptz DEFAULT now(), paid_until date DEFAULT now());
		INSERT INTO plans (paid_until) VALUES ('2100-01-01')`)
	Equal(t, "found", search(t, renewal).Found, "plans: active=true touched=now paid_until=2100-03-02")

	pay := func(order string) explore.Result {
		s := within(only(2, explore.Switch), subject(func(p *explore.Process, m *message.Message) error {
			if err := statements(`INSERT INTO orders (buyer) VALUES (:user)`)(p, m); err != nil {
				return err
			}
			return statements(`INSERT INTO payments SELECT :user, `+order)(p, m)
		}, "ann", "bob"))
		s.Rule = explore.Rule{}
		s.Migrate = explore.SQL(`
			CREATE TABLE orders (id serial PRIMARY KEY, buyer text, replaces int REFERENCES orders);
			CREATE TABLE payments (payer text, "For" int REFERENCES orders)`)
		return search(t, s)
	}
	Equal(t, "found", pay(`max(id) FROM orders`).Found, "payments: payer=ann For=(buyer=bob replaces=NULL)")
	Equal(t, "verdict", pay(`id FROM orders WHERE buyer = :user`).Verdict, explore.Held)
}

func TestAReportExplainsWhatItsRowsDoNotShow(t *testing.T) {
	t.Parallel()
	report := func(fault explore.Fault, rule explore.Rule, handle handler) string {
		s := within(only(1, fault), subject(handle, "ann"))
		s.Rule = rule
		return words(search(t, s))
	}
	Contains(t, report(explore.NewID, explore.Rule{}, func(p *explore.Process, m *message.Message) error {
		return postgres.Exec(m.Context(), p.DB, `INSERT INTO welcomed VALUES ($1)`, m.UUID)
	}), "Failed", "only lists the ids of handled messages")
	Contains(t, report(explore.Repeat, explore.Rule{}, func(p *explore.Process, _ *message.Message) error {
		return p.Publisher.Publish("pay", message.NewMessage(events.NewID(), nil))
	}), "Failed", "under different ids", `"published.id"`)
	Contains(t, report(explore.Repeat, explore.Rule{SQL: `TABLE grants`}, statements(grantOnce)),
		"Failed", "The rule has no Want")
}

func TestARuleThatBreaksOnOneScheduleTellsThatStory(t *testing.T) {
	t.Parallel()
	s := exhibit("save then publish")
	s.Rule = explore.Rule{Go: func(_ context.Context, state explore.State) (string, error) {
		return state.Published[0].Topic[:0], nil
	}}
	Contains(t, words(search(t, s)), "Failed", "CRASHES", "The rule cannot be checked",
		"it panics at explore/rule_test.go", "index out of range", "Schedule:")
	s.Rule = explore.Rule{SQL: `SELECT 1 / count(*) FROM explore.published`, Want: "1"}
	Contains(t, words(search(t, s)), "Failed", "CRASHES", "division by zero")
}

func TestTheDefaultRuleCountsRowsAndMessagesWhoseIDsItLeavesOut(t *testing.T) {
	t.Parallel()
	verdict := func(handle handler, ignore ...string) explore.Verdict {
		s := within(only(1, explore.Crash), subject(handle, "ann"))
		s.Migrate = explore.SQL(`
			CREATE TABLE tickets (id serial);
			CREATE TABLE orders (id serial PRIMARY KEY, buyer text UNIQUE);
			CREATE TABLE lines (of int REFERENCES orders)`)
		s.Rule = explore.Rule{Ignore: ignore}
		return search(t, s).Verdict
	}
	Equal(t, "a second ticket", verdict(statements(`INSERT INTO tickets DEFAULT VALUES`)), explore.Failed)
	order := statements(`
		WITH o AS (INSERT INTO orders (buyer) VALUES (:user) ON CONFLICT DO NOTHING RETURNING id)
		INSERT INTO lines TABLE o`)
	Equal(t, "an order with another number", verdict(order), explore.Held)

	publish := func(id func() string) handler {
		return func(p *explore.Process, _ *message.Message) error {
			return p.Publisher.Publish("pay", message.NewMessage(id(), []byte("50")))
		}
	}
	Equal(t, "again under its id", verdict(publish(func() string { return "1" })), explore.Held)
	Equal(t, "again under a fresh one", verdict(publish(events.NewID)), explore.Failed)
	Equal(t, "unless that is allowed", verdict(publish(events.NewID), "published.id"), explore.Held)
}

func TestWithOneOrderTheDefaultRuleAcceptsNoOther(t *testing.T) {
	t.Parallel()
	// A payment that is lost ends as one that came before its account.
	s := within(only(1, explore.Error), subject(func(p *explore.Process, m *message.Message) error {
		if string(m.Payload) == "open" {
			return statements(`INSERT INTO welcomed VALUES ('ann')`)(p, m)
		}
		_ = statements(`INSERT INTO grants SELECT user_id, 50 FROM welcomed`)(p, m)
		return nil
	}, "open", "pay"))
	s.Rule = explore.Rule{}
	Equal(t, "verdict", search(t, s).Verdict, explore.Failed)
}

func TestARuleInGoSeesTheTablesThePublishedMessagesAndTheCalls(t *testing.T) {
	t.Parallel()
	s := subject(nil, "ann")
	s.Handler = func(p *explore.Process) message.NoPublishHandlerFunc {
		return p.PublishResults("welcomed", func(m *message.Message) ([]*message.Message, error) {
			if err := statements(grantOnce)(p, m); err != nil {
				return nil, err
			}
			return []*message.Message{message.NewMessage("out", []byte("\x00\xff"))}, p.Call("mail ann")
		})
	}
	summary := func(ctx context.Context, state explore.State) (string, error) {
		granted, err := postgres.One[int](ctx, state.DB, `SELECT sum(amount) FROM grants`)
		topic := state.Published[0].Topic
		return fmt.Sprintf("%d, %d to %s, %v", granted, len(state.Published), topic, state.Calls), err
	}
	s.Rule = explore.Rule{Go: summary, Want: "50, 1 to welcomed, [mail ann]"}
	result := search(t, within(only(1, explore.Repeat), s))
	Equal(t, "found", result.Found, "50, 2 to welcomed, [mail ann mail ann]")
	Contains(t, result.String(), `publishes to welcomed: \x00\xff`)
}

func TestANewIDReachesAPayloadOfAnyForm(t *testing.T) {
	t.Parallel()
	keyedByPayload := within(only(1, explore.NewID), subject(statements(grantOnce), "ann"))
	Equal(t, "verdict", search(t, keyedByPayload).Verdict, explore.Held)
	keyedByPayload.SetID = func(m *message.Message, id string) { m.Payload = []byte(id) }
	Equal(t, "verdict", search(t, keyedByPayload).Verdict, explore.Failed)
}

type registered = events.UserRegistered

const annsID = "00000000-0000-4000-8000-000000000001"

var ann = []*message.Message{
	explore.Event("/registration", "user.registered", 2, registered{UserID: annsID}),
}

func contract(effect ledger.Effect[registered]) ledger.Contract[registered] {
	return ledger.Contract[registered]{
		Name:          "welcome@1",
		Owner:         "us",
		Sources:       []string{"/registration"},
		Type:          "user.registered",
		Readers:       ledger.Readers[registered]{2: events.UserRegisteredV2},
		ResultVersion: 1,
		Effect:        effect,
	}
}

func grantBlindly(ctx context.Context, tx *sql.Tx, m ledger.Message[registered]) (bool, error) {
	return postgres.Changed(ctx, tx, `INSERT INTO grants VALUES ($1, 50)`, m.Data.UserID)
}

func TestTheLedgersReceiptsStopARepeatButNotANewID(t *testing.T) {
	t.Parallel()
	s := explore.Subject{Migrate: explore.SQL(tables), Handler: explore.Plain(grantBlindly), Messages: ann}
	s.Bounds = explore.Bounds{Faults: 2, Without: []explore.Fault{explore.NewID}}
	Equal(t, "the handler alone", search(t, s).Verdict, explore.Failed)
	s.Handler = nil
	s.Ledger = explore.Contracts(contract(ledger.Handle(grantBlindly)))
	Equal(t, "with receipts", search(t, s).Verdict, explore.Held)
	s.Bounds.Without = nil
	Contains(t, search(t, s).String(),
		"Failed", "under a new id", "the ledger takes a receipt", "explore/rule_test.go")
}

func TestAParkedMessageFailsUnlessItIsMeant(t *testing.T) {
	t.Parallel()
	panics := func(context.Context, *sql.Tx, ledger.Message[registered]) (bool, error) { panic("boom") }
	s := explore.Subject{
		Migrate:  explore.SQL(tables),
		Ledger:   explore.Contracts(contract(ledger.Handle(panics))),
		Messages: ann,
		Rule:     explore.Rule{SQL: `TABLE grants`},
		Bounds:   explore.Bounds{Faults: 1},
	}
	Contains(t, words(search(t, s)), "Failed", "welcome@1 parked a message as handler-failed", "panic: boom")
	s.Rule.MayPark = true
	Equal(t, "verdict", search(t, s).Verdict, explore.Held)
}

func TestTheLedgerRepeatsACallOnlyIfThatIsSafeAndLosesNoneInSilence(t *testing.T) {
	t.Parallel()
	calls := func(idempotent bool, violation string) explore.Verdict {
		result := search(t, explore.Subject{
			Migrate: explore.SQL(tables),
			Ledger: func(p *explore.Process) ledger.Config {
				mail := ledger.External(ledger.Receiver[registered]{
					Call:       func(context.Context, ledger.Message[registered], string) error { return p.Call("mail") },
					Timeout:    time.Second,
					Idempotent: idempotent,
				})
				return ledger.Config{Contracts: []ledger.Consumer{contract(mail)}}
			},
			Messages: ann,
			Rule: explore.Rule{SQL: `
				SELECT calls, parked
				FROM (SELECT count(*) FROM explore.calls) c (calls), (SELECT count(*) FROM ledger_parked) p (parked)
				WHERE ` + violation},
			Bounds: explore.Bounds{Faults: 2, Without: []explore.Fault{explore.NewID, explore.Error}},
		})
		t.Log("\n" + result.String())
		return result.Verdict
	}
	Equal(t, "at most once, or else parked", calls(false, `calls > 1 OR calls + parked = 0`), explore.Held)
	Equal(t, "at least once", calls(true, `calls = 0 OR parked > 0`), explore.Held)
	Equal(t, "exactly once", calls(true, `calls <> 1`), explore.Failed)
}
