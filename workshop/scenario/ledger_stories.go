package scenario

import (
	"context"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/stack"
)

func ledgerStories() []Scenario {
	event := []Cast{withLedger("event")}
	return []Scenario{{
		Name:    "controlled-replay",
		Summary: `After an outage, someone says "just replay the events".`,
		Lesson: "A replay passes the same checks as any delivery. " +
			"The evidence tells a duplicate, a resend and a replay apart.",
		Question: Question{
			Ask: "Ann's event comes again in three ways. Which of them pays her again?",
			Choices: []Choice{
				{Name: "none", Text: "none"},
				{Name: "replay", Text: "only the replay"},
				{Name: "more", Text: "the others too"},
			},
			answer: whichRepeatPaid,
		},
		Story: event,
		Steps: []Step{
			step("Ann registers, and the bus delivers twice.",
				under(stack.Bonus, process.LoseAck, register), settle),
			step("An operator has registration send the event again.",
				resendEach, settle),
			step("Another replays it from bonus's own copy: first as a dry run, then for real.",
				replayAll(welcome, true), replayAll(welcome, false)),
			step("The ledger's evidence has a row for each delivery.",
				showEvidence),
		},
	}, {
		Name:    "unknown-schema",
		Summary: "A sender moves to schema version 3 before the consumer does.",
		Lesson:  "Nothing was guessed and nothing was lost. The new contract has new receipts, but the same business key.",
		Question: Question{
			Ask:     "A new contract starts with no receipts. Does the replay pay Ann again?",
			Choices: yesOrNo,
			answer:  replayPaidAgain,
		},
		Story: event,
		Steps: []Step{
			step("Ann registers as usual.",
				register, settle),
			step("Ben's event comes in version 3, and is parked: set aside, with its bytes kept.",
				sendVersion3, settle, showParked, showBalances),
			step("Bonus is deployed with a contract that reads version 3.",
				enable("welcome-bonus@2")),
			step("All history is replayed into it.",
				replayAll("welcome-bonus@2", false), showParked, showEvidence),
		},
	}, projectionStory(), externalStory()}
}

// version3 is user.registered as a newer sender would write it.
type version3 struct {
	Member struct {
		ID string `json:"id"`
	} `json:"member"`
}

// Subject is the user.
func (v version3) Subject() string { return v.Member.ID }

func sendVersion3(p *Play, _ context.Context) error {
	p.admit(events.NewID())
	var data version3
	data.Member.ID = p.lastUser()
	return p.SendNew(events.UserRegisteredType, 3, data)
}

func showEvidence(p *Play, ctx context.Context) error {
	accounts, err := p.Accounts(ctx)
	table := process.Table{Columns: []string{"user", "how the event came", "what bonus did"}}
	for _, a := range accounts {
		for _, d := range a.Deliveries {
			table.Rows = append(table.Rows, []string{a.Name, d.How, d.Outcome})
		}
	}
	p.show(stack.Bonus, "its evidence says", table)
	return err
}

func replayPaidAgain(p *Play, ctx context.Context) (Answer, error) {
	v, err := p.Judge(ctx)
	if v.Standings[Overpaid] > 0 {
		return Answer{Choice: yes}, err
	}
	if v.Mark != MarkRight { // the verdict says why
		return Answer{Choice: no}, err
	}
	why := "Ben's event was parked in step 2, and the replay has paid him. " +
		"It has not paid Ann, whom the guard has found in the table of paid users."
	return Answer{Choice: no, Why: why}, err
}

func whichRepeatPaid(p *Play, ctx context.Context) (Answer, error) {
	all, err := p.Evidence(ctx, p.lastUser())
	answer := Answer{Choice: "none", Why: "The first delivery has left a receipt, and each repeat has found it."}
	for _, e := range all {
		switch {
		case e.Decision != ledger.Recorded || e.DeliveryKind == ledger.InitialDelivery:
		case e.DeliveryKind == ledger.ControlledReplay:
			answer = Answer{Choice: "replay", Why: "The replay has paid again."}
		default:
			return Answer{Choice: "more", Why: "A repeat from the bus has paid again."}, err
		}
	}
	return answer, err
}
