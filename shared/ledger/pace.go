package ledger

import (
	"errors"
	"sync/atomic"
	"time"

	"example.com/bonuslab/shared/limits"
)

// batchSize is how many deliveries the next transaction of a queue or a replay takes.
// It shrinks after a failure, until the message at fault comes first, and grows while all goes well.
type batchSize int

// adjust takes in what came of a batch.
func (size *batchSize) adjust(b batch, took time.Duration, err error) {
	next := int(*size)
	f, failed := errors.AsType[*failure](err)
	switch {
	case err == nil && took < limits.FirstTryTime/8:
		next = max(next, 4*len(b.deliveries))
	case !failed:
	case f.reached(b) < 0:
		next = len(b.deliveries) / 4
	case f.timedOut:
		next = f.reached(b) / 2
	default:
		next = f.reached(b) // those that went well
	}
	*size = batchSize(max(1, min(next, limits.BatchMessages)))
}

// patience says how long a handler may wait for a lock: half as long as it is since a wait
// was last in vain. So one locked row is waited for, and a thousand do not take a thousand waits.
type patience struct{ inVain atomic.Pointer[time.Time] }

func (p *patience) lockWait() time.Duration {
	inVain := p.inVain.Load()
	if inVain == nil {
		return limits.LockWait
	}
	return max(limits.ShortestLockWait, min(time.Since(*inVain)/2, limits.LockWait))
}

func (p *patience) waitedInVain() { p.inVain.Store(new(time.Now())) }
