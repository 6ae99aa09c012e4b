package judge

import (
	"context"
	"slices"

	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/workshop/internal/story"
)

// WhyItHolds plays the hardest case for a guard, and tells how that ends: B gets
// the message again, under a new id if the bounds allow, just before A commits.
func (c Case) WhyItHolds(ctx context.Context, stepper *explore.Stepper) (story.Story, error) {
	moves := []explore.Move{{Consumer: "A", Action: "deliver"}}
	repeated := false
	for {
		position, err := stepper.Play(ctx, moves)
		if err != nil {
			return story.Story{}, err
		}

		wanted := []explore.Move{{Consumer: "B", Action: "step"}, {Consumer: "A", Action: "step"}}
		if !repeated && position.Next["A"].Kind == "commit" {
			wanted = []explore.Move{{Consumer: "B", Action: "resend"}, {Consumer: "B", Action: "redeliver"}}
			repeated = true
		}
		next := slices.IndexFunc(wanted, func(m explore.Move) bool { return slices.Contains(position.Moves, m) })
		if next < 0 {
			return c.TellHeld(position.Story), nil
		}
		moves = append(moves, wanted[next])
	}
}
