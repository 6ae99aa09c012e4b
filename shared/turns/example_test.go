package turns_test

import (
	"context"
	"fmt"
	"log"
	"sync"
	"sync/atomic"
	"time"

	"example.com/bonuslab/shared/turns"
)

// Ten requests for one account come at once, and only one at a time does its work.
func Example() {
	var accounts turns.Turns
	var atWork, overlaps atomic.Int64
	spend := func(context.Context) (string, error) {
		if atWork.Add(1) > 1 {
			overlaps.Add(1)
		}
		defer atWork.Add(-1)
		time.Sleep(time.Millisecond) // here a route runs its transaction
		return "spent", nil
	}

	var requests sync.WaitGroup
	for range 10 {
		requests.Go(func() {
			if _, err := turns.Take(context.Background(), &accounts, "ada", spend); err != nil {
				log.Panic(err)
			}
		})
	}
	requests.Wait()
	fmt.Println("overlaps:", overlaps.Load())
	// Output: overlaps: 0
}
