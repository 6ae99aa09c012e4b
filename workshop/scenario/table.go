package scenario

import (
	"context"
	"math/rand/v2"
	"slices"

	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/stack"
)

// Headline is the scenario that the whole argument rests on.
const Headline = "redelivery"

// Table returns the scenarios that compare the four variants.
func Table() []Scenario {
	return []Scenario{{
		Name:    "happy-path",
		Summary: "Nothing goes wrong.",
		Lesson:  "On a good day every design works, which is why tests on good days prove little.",
		Steps:   []Step{step("A user registers.", register, settle)},
	}, {
		Name:    Headline,
		Summary: "The bus delivers the message twice.",
		Lesson:  "A bus that loses nothing must sometimes repeat itself. Only the receiver can make that harmless.",
		Steps: []Step{
			step("A user registers. The ack is lost, so the bus delivers again.",
				under(stack.Bonus, process.LoseAck, register), settle),
		},
	}, {
		Name:    "crash-before-commit",
		Summary: "Bonus is killed inside its transaction.",
		Lesson: "The transaction rolls back, so the second delivery is the first that counts. " +
			"No guard is needed for this one.",
		Steps: crash(process.BeforeCommit, "Bonus writes the grant, and is killed before it commits."),
	}, {
		Name:    "crash-before-ack",
		Summary: "Bonus is killed after its commit, before its ack.",
		Lesson:  "Commit and ack go to two systems, and a process can always die between them.",
		Steps:   crash(process.BeforeAck, "Bonus commits the grant, and is killed before it acks."),
	}, {
		Name:    "forwarder-crash",
		Summary: "Registration is killed after publishing, before marking the message sent.",
		Lesson:  "The outbox loses nothing, at the price of repeats. No broker setting removes this one.",
		Steps: []Step{
			step("A user registers. Registration publishes, and is killed before it marks the message sent.",
				under(stack.Registration, process.AfterPublish, register), awaitAcks, kill(stack.Registration)),
			step("It starts again, finds the message unsent in its outbox, and publishes it again.",
				start(stack.Registration), settle),
		},
	}, {
		Name:    "zombie-consumer",
		Summary: "One bonus process hangs with the message; a second takes over; the first wakes.",
		Lesson: "A process that was given up for dead can come back and finish its work. " +
			"The guard must be in the database.",
		Steps: []Step{
			step("A user registers. Bonus hangs with the message, and loses the bus.",
				under(stack.Bonus, process.Zombie, register)),
			step("A second bonus process takes over.",
				start("bonus-2"), settle),
			step("The first wakes, and carries on where it was.",
				wakeZombie, stopSecond),
		},
	}, {
		Name:    "lost-and-resent",
		Summary: "3 of 10 messages vanish, nobody knows which, and all are resent.",
		Lesson:  "With a safe receiver, the cure for any doubt is to send everything again.",
		Steps: []Step{
			step("Ten users register. Three messages vanish.", loseThreeOfTen, settle),
			step("Nobody knows which, so all ten are resent.", resendEach, settle),
		},
	}, {
		Name:    "resent-with-new-id",
		Summary: "The message is sent again under a fresh id.",
		Lesson: "A message id names the envelope, not the fact. " +
			"Only the business key sees that this is the same registration.",
		Steps: []Step{
			step("A user registers.", register, settle),
			step("A script sends the message again, under a fresh id.", resendWithNewID, settle),
		},
	}}
}

func crash(point process.Fault, say string) []Step {
	return []Step{
		step("A user registers. "+say, under(stack.Bonus, point, register), kill(stack.Bonus)),
		step("It starts again. The bus has had no ack, so it delivers again.", start(stack.Bonus), settle),
	}
}

func wakeZombie(p *Play, ctx context.Context) error {
	_, seen := p.Since(0)
	p.Note(stack.Bonus, "wakes")
	if err := p.Order(stack.Bonus, process.Order{Wake: true}); err != nil {
		return err
	}

	isItsAck := func(e stack.Entry) bool { return e.Kind == process.Acked && e.From == stack.Bonus }
	return stack.Until(ctx, "the first process finished", func() (bool, error) {
		entries, _ := p.Since(seen)
		return slices.ContainsFunc(entries, isItsAck), nil
	})
}

func stopSecond(p *Play, _ context.Context) error {
	p.Stop("bonus-2")
	return nil
}

func loseThreeOfTen(p *Play, ctx context.Context) error {
	lost := slices.Sorted(slices.Values(rand.Perm(10)[:3]))
	skips := []int{lost[0], lost[1] - lost[0] - 1, lost[2] - lost[1] - 1} // messages that pass before each loss
	ten := inTurn(slices.Repeat([]action{register}, 10)...)
	return under(stack.Registration, process.Lose, ten, skips...)(p, ctx)
}

// resendEach leaves out the users of scenarios that the stack played before.
func resendEach(p *Play, ctx context.Context) error {
	for _, user := range p.ids() {
		if err := p.Resend(ctx, user); err != nil {
			return err
		}
	}
	return nil
}
