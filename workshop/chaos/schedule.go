package chaos

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"
)

// blow is one entry in the schedule.
type blow struct {
	fault         int  // index into faults
	isBackUp      bool // it is the fault's earlier step
	part          part // of a cutover, in place of the fault
	users         int  // how many have been let in after admit
	replica       int
	delay, length time.Duration
	admit         func()
}

// mostAfterBackUp is how many short faults may come between a backup and its restore. They take about a minute.
const mostAfterBackUp = 150

// schedule holds every kind of fault that fits the bus at least once, so it may be longer than count.
// The long faults come at their rate, if withLong, and the rest are drawn by weight.
func schedule(seed uint64, count int, bus string, withLong bool) []blow {
	random := rand.New(rand.NewPCG(seed, 0))
	var certain, drawn []blow
	var urn []int
	for i, f := range faults {
		urn = append(urn, slices.Repeat([]int{i}, f.weight)...)
		for range timesCertain(i, count, bus, withLong) {
			certain = append(certain, newBlow(random, i))
		}
	}
	for range count - len(certain) {
		drawn = append(drawn, newBlow(random, urn[random.IntN(len(urn))]))
	}

	groups := group(certain, drawn)
	random.Shuffle(len(groups), func(i, j int) { groups[i], groups[j] = groups[j], groups[i] })
	return slices.Concat(groups...)
}

func timesCertain(fault, count int, bus string, withLong bool) int {
	f := faults[fault]
	switch {
	case f.oneIn == 0:
		return 1
	case !withLong, cmp.Or(onlyOn[f.kind], bus) != bus:
		return 0
	}
	return max(1, count/f.oneIn)
}

func newBlow(random *rand.Rand, fault int) blow {
	return blow{
		fault:   fault,
		replica: random.IntN(30),
		delay:   time.Duration(random.IntN(60)) * time.Millisecond,
		length:  time.Duration(50+random.IntN(350)) * time.Millisecond,
	}
}

// group keeps each backup together with its restore. Up to half of the drawn faults come between such pairs, so
// a longer run has older backups. No long fault does: after a prune, for one, bonus would stay closed by design.
func group(certain, drawn []blow) (groups [][]blow) {
	var restores []blow
	for _, b := range certain {
		if backUps[faults[b.fault].kind] != nil {
			restores = append(restores, b)
		} else {
			groups = append(groups, []blow{b})
		}
	}

	share := min(mostAfterBackUp, len(drawn)/2/max(1, len(restores)))
	for _, restore := range restores {
		backUp := restore
		backUp.isBackUp = true
		groups = append(groups, slices.Concat([]blow{backUp}, drawn[:share], []blow{restore}))
		drawn = drawn[share:]
	}
	return slices.AppendSeq(groups, slices.Chunk(drawn, 1))
}
