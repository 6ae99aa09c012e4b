package clock_test

import (
	"context"
	"fmt"
	"time"

	"example.com/bonuslab/shared/clock"
)

func Example() {
	c := clock.Stopped(time.Date(2026, time.January, 5, 10, 0, 0, 0, time.UTC))
	ctx := clock.With(context.Background(), c) // a service does this for its handlers and routes

	expires := clock.Now(ctx).AddDate(0, 0, 30)
	c.Advance(31 * 24 * time.Hour)
	c.Sleep(ctx, expires, nil) // returns at once
	fmt.Println(clock.Now(ctx).Format(time.DateOnly))
	// Output: 2026-02-05
}
