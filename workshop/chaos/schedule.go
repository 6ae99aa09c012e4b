package chaos

import (
	"math/rand/v2"
	"time"
)

// blow is one entry in the schedule.
type blow struct {
	fault         int  // index into faults
	part          part // of a cutover, in place of the fault
	users         int  // how many have been let in after admit
	replica       int
	delay, length time.Duration
	admit         func()
}

// schedule holds every kind of fault at least once, so it may be longer than count.
// The long faults come at their rate, if withLong, and the rest are drawn by weight.
func schedule(seed uint64, count int, withLong bool) (blows []blow) {
	random := rand.New(rand.NewPCG(seed, 0))
	var certain, urn []int
	for i, f := range faults {
		for range f.weight {
			urn = append(urn, i)
		}
		if f.oneIn == 0 {
			certain = append(certain, i)
		} else if withLong {
			for range max(1, count/f.oneIn) {
				certain = append(certain, i)
			}
		}
	}

	for i := range max(count, len(certain)) {
		var fault int
		if i < len(certain) {
			fault = certain[i]
		} else {
			fault = urn[random.IntN(len(urn))]
		}
		blows = append(blows, blow{
			fault:   fault,
			replica: random.IntN(30),
			delay:   time.Duration(random.IntN(60)) * time.Millisecond,
			length:  time.Duration(50+random.IntN(350)) * time.Millisecond,
		})
	}
	random.Shuffle(len(blows), func(i, j int) { blows[i], blows[j] = blows[j], blows[i] })
	return blows
}
