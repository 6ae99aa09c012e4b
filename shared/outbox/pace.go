package outbox

import (
	"context"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/limits"
)

// Readers is what a publisher may also say: how far each group has read. A resend
// then keeps pace with them. Otherwise it would be on the bus all at once, and a
// new message would wait behind it.
type Readers interface {
	// Acked says, for each group that reads a topic, up to which position it has acked everything.
	Acked(ctx context.Context, topic string) (map[string]int64, error)
	// Backlog counts the messages of a topic that a group has not acked.
	Backlog(ctx context.Context, group, topic string) (int64, error)
}

// pacer holds a resend to the speed of those who read it.
type pacer struct {
	readers Readers         // nil if the publisher cannot say
	topics  map[string]bool // that are being resent
	seen    map[reader]place
}

type reader struct{ group, topic string }

// place is how far a reader had read, and since when.
type place struct {
	acked int64
	since time.Time
}

// stoppedAfter is how long a resend waits for a group that does not read.
const stoppedAfter = 5 * time.Second

func newPacer(publisher message.Publisher) *pacer {
	readers, _ := publisher.(Readers)
	return &pacer{readers: readers, topics: map[string]bool{}, seen: map[reader]place{}}
}

func (p *pacer) watch(rows []row) {
	for _, r := range rows {
		p.topics[r.Topic] = true
	}
}

func (p *pacer) reset() {
	clear(p.topics)
	clear(p.seen)
}

// readersAreBusy says whether a group is reading, and has more than a batch
// before it. A bus that does not answer holds nothing back: the publish will tell.
func (p *pacer) readersAreBusy(ctx context.Context) bool {
	if p.readers == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, limits.Poll)
	defer cancel()
	busy := false
	for topic := range p.topics {
		groups, _ := p.readers.Acked(ctx, topic)
		for group, acked := range groups {
			if p.isBusy(ctx, reader{group: group, topic: topic}, acked) {
				busy = true
			}
		}
	}
	return busy
}

func (p *pacer) isBusy(ctx context.Context, r reader, acked int64) bool {
	last, known := p.seen[r]
	if !known || last.acked != acked {
		last = place{acked: acked, since: time.Now()}
		p.seen[r] = last
	}
	if time.Since(last.since) >= stoppedAfter {
		return false
	}
	backlog, err := p.readers.Backlog(ctx, r.group, r.topic)
	return err == nil && backlog > limits.BatchMessages
}
