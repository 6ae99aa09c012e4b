package outbox

import (
	"context"
	"time"

	"example.com/bonuslab/internal/inspect"
	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/limits"
)

// pacer holds a resend to the speed of those who read it. Otherwise the whole
// resend would be on the bus at once, and a new message would wait behind it.
type pacer struct {
	bus     bus.Bus
	topics  map[string]bool // that are being resent
	readers map[[2]string]reader
}

// reader is how far a group had read a topic, and since when.
type reader struct {
	acked int64
	since time.Time
}

// stoppedAfter is how long a resend waits for a group that does not read.
const stoppedAfter = 5 * time.Second

func (p *pacer) watch(rows []row) {
	if p.topics == nil {
		p.topics, p.readers = map[string]bool{}, map[[2]string]reader{}
	}
	for _, r := range rows {
		p.topics[r.Topic] = true
	}
}

func (p *pacer) reset() { p.topics = nil }

// readersAreBusy says whether a group is reading, and has more than a batch
// before it. A bus that does not answer holds nothing back: the publish will tell.
func (p *pacer) readersAreBusy(ctx context.Context) (busy bool) {
	ctx, cancel := context.WithTimeout(ctx, limits.Poll)
	defer cancel()
	for topic := range p.topics {
		groups, _ := inspect.Of(p.bus).Groups(ctx, topic)
		for _, group := range groups {
			progress, err := p.bus.Progress(ctx, group, topic)
			key := [2]string{group, topic}
			if last, known := p.readers[key]; !known || last.acked != progress.Acked {
				p.readers[key] = reader{progress.Acked, time.Now()}
			}
			busy = busy || err == nil && progress.Backlog > limits.BatchMessages && time.Since(p.readers[key].since) < stoppedAfter
		}
	}
	return busy
}
