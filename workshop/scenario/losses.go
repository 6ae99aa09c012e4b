package scenario

import (
	"context"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/workshop/internal/plugs"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/stack"
)

// losses are the stories in which a bonus goes missing.
func losses() []Scenario {
	return []Scenario{{
		Name: "ack-first",
		Summary: `An ack tells the bus "done, forget this message". ` +
			"To avoid repeats, one lane acks before it grants.",
		Lesson: "Ack first, and a crash loses the bonus. Ack last, and a crash can only repeat the message. " +
			"A guard can stop a repeat; nothing brings back a loss.",
		Story: []Cast{
			eventLane("ack, then commit", plugs.AckFirst),
			eventLane("commit, then ack", ""),
		},
		Steps: []Step{
			step("A user registers. Bonus writes the grant, and is killed before it commits.",
				under(stack.Bonus, process.BeforeCommit, register), awaitEarlyAck, kill(stack.Bonus)),
			step("Bonus starts again. The bus delivers whatever was not acked.",
				start(stack.Bonus), settle, showBalances),
		},
	}, {
		Name: "save-then-publish",
		Summary: "Registration must save a user and tell the bus. " +
			"An outbox is a table of messages that are still to be sent.",
		Lesson: "No transaction covers both a database and a bus. " +
			"So save the message with the user, in the outbox, and publish it from there.",
		Story: []Cast{
			eventLane("save, then publish", plugs.SaveThenPublish),
			eventLane("with an outbox", plugs.SaveWithOutbox),
		},
		Steps: []Step{
			step("A user registers. Registration commits, and is killed straight afterwards.",
				under(stack.Registration, process.AfterCommit, registerThroughPlug), kill(stack.Registration)),
			step("Registration starts again, and publishes whatever is in its outbox.",
				start(stack.Registration), settle, showBalances),
		},
	}}
}

// awaitEarlyAck lets the bus store an ack that is on its way.
func awaitEarlyAck(p *Play, ctx context.Context) error {
	if p.Plug != plugs.AckFirst {
		return nil
	}
	return awaitAcks(p, ctx)
}

func registerThroughPlug(p *Play, _ context.Context) error {
	p.Request(stack.Person, stack.Registration, "register "+p.nextName())
	p.admit(events.NewID())
	return p.Order(stack.Registration, process.Order{Call: p.lastUser()})
}
