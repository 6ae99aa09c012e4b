package scenario

import (
	"context"
	"fmt"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/variant"
	"example.com/bonuslab/shared/web"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/stack"
)

func ledgerStories() []Scenario {
	event := []Cast{cast("event", variant.Event, "")}
	idempotent := cast("with an idempotency contract", variant.Event, "")
	idempotent.NoticeIdempotent = true
	return []Scenario{{
		Name: "controlled-replay", Users: 1, Story: event, Summary: `After an outage, someone says "just replay the events".`,
		Lesson: "A replay passes the same checks as any delivery. The evidence tells a duplicate, a resend and a replay apart.",
		Steps: []Step{
			step("A user registers, and the bus delivers twice.", under(stack.Bonus, process.LoseAck, register), settle),
			step("An operator resends the event.", resendEach, settle),
			step("Another replays it: first as a dry run, then for real.", replayAll("welcome-bonus@1", true), replayAll("welcome-bonus@1", false)),
			step("The evidence has a row for each delivery.", showEvidence("welcome-bonus@1"), showBalances),
		},
	}, {
		Name: "unknown-schema", Users: 2, Story: event, Summary: "A sender moves to schema version 3 before the consumer does.",
		Lesson: "Nothing was guessed and nothing was lost. The new contract has new receipts, but the same business key.",
		Steps: []Step{
			step("One user registers as usual.", register, settle),
			step("Another arrives in version 3, and is parked.", sendVersion3, settle, showParked, showBalances),
			step("Bonus is deployed with contracts that read version 3.", enable("welcome-bonus@2", "members@2")),
			step("All history is replayed into them.", replayAll("welcome-bonus@2", false), replayAll("members@2", false), showParked, showBalances),
		},
	}, {
		Name: "new-projection", Users: 2, Story: event, Summary: "members@2 is built beside members@1, and readers switch over.",
		Lesson: "A new interpretation is a new contract. The old rows stay, so the way back stays open.",
		Steps: []Step{
			step("Two users register.", register, register, settle, showMember),
			step("members@2 is enabled. It has no history yet, so the switch is refused.",
				enable("welcome-bonus@1", "members@1", "members@2"), diffMembers, switchMembers("members@2")),
			step("History is replayed into it.", replayAll("members@2", false), diffMembers),
			step("Readers switch, and can switch back.", switchMembers("members@2"), showMember, switchMembers("members@1"), showMember),
		},
	}, {
		Name: "external-effect", Users: 1, Summary: "Bonus is killed between calling another system and recording that it did.",
		Lesson: "No transaction spans two systems. Either the receiver promises to ignore a repeat, or a person has to decide.",
		Story:  []Cast{cast("without an idempotency contract", variant.Event, ""), idempotent},
		Steps: []Step{
			step("A user registers. The receiver gets the notice, and bonus is killed before the answer.",
				startReceiver, register, awaitNotice, kill(stack.Bonus)),
			step("Bonus starts again, and the lease on that call runs out.", start(stack.Bonus), settle, showParked),
			step("An operator tries a replay.", replayAll("welcome-notice@1", false)),
			step("The owner asks the receiver, and resolves whatever is parked.", resolveAsSent, showParked, showNotices),
		},
	}}
}

// Version3 is user.registered as a newer sender would write it.
type Version3 struct {
	Member struct {
		ID string `json:"id"`
	} `json:"member"`
}

// Subject is the user.
func (v Version3) Subject() string { return v.Member.ID }

// SendVersion3 announces a user in version 3.
func SendVersion3(s *stack.Stack, user string) error {
	var data Version3
	data.Member.ID = user
	return s.SendNew(events.UserRegisteredType, 3, data)
}

func sendVersion3(p *Play, _ context.Context) error {
	p.Users = append(p.Users, events.NewID())
	return SendVersion3(p.Stack, p.lastUser())
}

func showEvidence(consumer string) action {
	return func(p *Play, ctx context.Context) error {
		p.Request(stack.Person, stack.Bonus, "evidence --user")
		all, err := p.Evidence(ctx, p.lastUser())
		for _, e := range all {
			cause := ""
			if e.Operation != nil {
				cause = fmt.Sprintf(" (%s by %s)", e.Operation.Kind, e.Operation.By)
			}
			if e.Consumer == consumer {
				p.answer(fmt.Sprintf("%s%s: %s", e.DeliveryKind, cause, e.Decision))
			}
		}
		return err
	}
}

func showMember(p *Play, ctx context.Context) error {
	row, err := web.Get[ledger.Row](ctx, p.Client(stack.Bonus), "/members/"+p.lastUser())
	code, has := row["referral_code"]
	if !has {
		code = []byte("not a field")
	}
	p.answer(fmt.Sprintf("member: result_version %s, referral_code %s", row["result_version"], code))
	return err
}

func diffMembers(p *Play, ctx context.Context) error {
	p.Request(stack.Person, stack.Bonus, "projections diff members@1 members@2")
	diff, err := web.RunJob[ledger.Diff](ctx, p.Client(stack.Bonus), "/admin/projections/diff", ledger.Compare{A: "members@1", B: "members@2"}, nil)
	p.answer(fmt.Sprintf("%d missing, %d differing", diff.MissingInA+diff.MissingInB, diff.Differing))
	return err
}

func switchMembers(to string) action {
	return func(p *Play, ctx context.Context) error {
		p.Request(stack.Person, stack.Bonus, "projections switch "+to)
		request := ledger.Switch{Consumer: to, Request: stack.Because("readers need the referral code")}
		_, err := web.RunJob[ledger.Switched](ctx, p.Client(stack.Bonus), "/admin/projections/switch", request, nil)
		return p.orRefusal(err)
	}
}

func resolveAsSent(p *Play, ctx context.Context) error {
	parked, err := p.Parked(ctx)
	for _, item := range parked {
		p.Request(stack.Person, stack.Bonus, fmt.Sprintf("parked resolve %d --as sent", item.Number))
		request := ledger.Resolve{Number: item.Number, As: "sent", Request: stack.Because("the receiver has it")}
		if _, err := web.Post[struct{}](ctx, p.Client(stack.Bonus), "/admin/parked/resolve", request); err != nil {
			return err
		}
	}
	return err
}
