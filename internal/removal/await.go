package removal

import (
	"context"
	"time"

	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/problem"
)

// Await calls try until it names no obstacle. After limits.ForgetWait, the obstacle is the error.
func Await(ctx context.Context, try func() (obstacle string, err error)) error {
	for began := time.Now(); ; wait.Pause(ctx, limits.Poll/10, nil) {
		switch obstacle, err := try(); {
		case err != nil || obstacle == "":
			return err
		case time.Since(began) > limits.ForgetWait:
			return problem.Conflict("forget has waited " + limits.ForgetWait.String() + ", and " + obstacle + "; when that is over, run it again")
		}
	}
}
