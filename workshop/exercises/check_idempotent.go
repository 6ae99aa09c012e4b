package exercises

import (
	"context"
	"io"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/workshop/exercises/internal/check"
	"example.com/bonuslab/workshop/internal/bare"
	"example.com/bonuslab/workshop/internal/judge"
	"example.com/bonuslab/workshop/process"
)

const idempotentTitle = "Exercise 1: make the event handler idempotent"

// Idempotent checks exercise 1: each user who registers gets 50, once.
func Idempotent(handle Handler[events.UserRegistered]) {
	contracts := bare.OnEvent(ledger.Handle(handle))
	process.Main(map[string]process.Plug{process.ExercisePlug: {Contracts: contracts}}) // in the lab, it is Your lane

	w := welcoming{handle: handle}
	checks := append(w.checks(), check.Check{
		Name:        "two consumers are real processes, which share no memory",
		Make:        w.register(racingTwins, ann),
		InProcesses: true,
	}, check.Check{
		Name: "the handler runs in the service's own transaction",
		Make: func() check.Search { return onLedger(w.register(alone(1), ann)(), contracts...) },
	})
	check.Exercise{Title: idempotentTitle, Source: check.SourceOf(handle), Checks: checks}.Main()
}

// IdempotentWebhook checks an answer to exercise 1 in any language, and writes how that goes for a person.
// The command starts a webhook, as for [explore.Program].
func IdempotentWebhook(ctx context.Context, command []string, out io.Writer) (judge.Report, error) {
	w := welcoming{setups: []setup{addGrantFunction}}
	report, err := check.Exercise{Title: idempotentTitle, Webhook: command, Checks: w.checks()}.Run(ctx, out)
	if err == nil {
		check.Print(out, report)
	}
	return report, err
}

// addGrantFunction is to a webhook what bonus.AddGrant is to Go.
var addGrantFunction = explore.SQL(`
	CREATE FUNCTION add_grant(who uuid, how_much bigint) RETURNS void LANGUAGE sql AS $$
		WITH account AS (
			INSERT INTO balances AS b VALUES (who, how_much, 1)
			ON CONFLICT (user_id) DO UPDATE SET balance = b.balance + how_much, version = b.version + 1
			RETURNING version
		)
		INSERT INTO account_events (user_id, version, type, amount) SELECT who, version, 'granted', how_much FROM account
	$$`)

// welcoming makes the checks that every language shares.
type welcoming struct {
	handle Handler[events.UserRegistered] // nil for a webhook
	setups []setup
}

func (w welcoming) checks() []check.Check {
	return []check.Check{
		{Name: "three users register, and nothing goes wrong", Make: w.register(noFaults, ann, bob, cat)},
		{Name: "the consumer crashes", Make: w.register(oneCrash, ann)},
		{Name: "an event comes again", Make: w.register(oneRepeat, ann)},
		{Name: "an event comes again under a new id", Make: w.register(oneNewID, ann)},
		{Name: "an event comes again 400 days later", Make: w.register(muchLater, ann)},
		{Name: "ann spends her 50, and her event comes again", Make: w.spend},
		{Name: "the connection to the database breaks", Make: w.register(oneBreak, ann)},
		{Name: "two consumers handle one user at the same time", Make: w.register(racingTwins, ann)},
		{Name: "up to three things go wrong together", Make: w.register(upTo(3, anyFault...), ann)},
		{Name: "two users register, and one thing goes wrong", Make: w.register(upTo(1, anyFault...), ann, bob)},
	}
}

func (w welcoming) register(bounds explore.Bounds, users ...string) func() check.Search {
	want := judge.Balances{}
	for _, user := range users {
		want[user] = 50
	}
	return func() check.Search {
		s := delivering(w.handle, bounds, registered(users...)...)
		s.Migrate = bonusTables(w.setups...)
		s.Rule = want.InAccounts()
		return s
	}
}

func (w welcoming) spend() check.Search {
	w.setups = append([]setup{annSpendsAtOnce}, w.setups...)
	s := w.register(oneRepeat, ann)()
	s.Rule = judge.Balances{ann: 0}.InAccounts()
	return s
}
