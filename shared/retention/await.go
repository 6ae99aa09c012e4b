package retention

import (
	"context"
	"fmt"
	"time"

	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/problem"
)

// Await is how forget waits: it calls try until that names no obstacle.
// After limits.ForgetWait, the obstacle is the error.
func Await(ctx context.Context, try func() (obstacle string, err error)) error {
	began := time.Now()
	for {
		obstacle, err := try()
		if err != nil || obstacle == "" {
			return err
		}
		if time.Since(began) > limits.ForgetWait {
			return problem.Conflict(fmt.Sprintf("forget has waited %s, and %s; when that is over, run it again",
				limits.ForgetWait, obstacle))
		}
		wait.Pause(ctx, limits.Poll/10, nil)
	}
}
