package chaos

import (
	"context"
	"encoding/json"
	"fmt"

	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/workshop/stack"
)

var topics = []string{events.UserRegisteredType, events.BonusSpentType}

// witness remembers what the services have had on the bus. It reads before a prune or a loss can take that away.
type witness struct {
	users  map[string]bool
	spends map[string]announcement // by the id of the message

	// These are about the bus since its latest loss.
	positions map[string]int64 // how far each topic is read
	messages  map[string]bool  // ids
}

// announcement is the data of a message, as far as the checker needs it.
type announcement struct {
	User    string `json:"user_id"`
	Version int64  `json:"version"`
}

func newWitness() witness {
	w := witness{users: map[string]bool{}, spends: map[string]announcement{}}
	w.startOver()
	return w
}

func (w *witness) startOver() {
	w.positions = map[string]int64{}
	w.messages = map[string]bool{}
}

// readBus outlasts the connections that a fault has broken.
func (r *run) readBus(ctx context.Context) error {
	return stack.Until(ctx, "the bus was read", func() (bool, error) { return true, r.past.bus.read(ctx, r.Bus) })
}

func (w *witness) read(ctx context.Context, log bus.Log) error {
	for _, topic := range topics {
		if err := w.readTopic(ctx, log, topic); err != nil {
			return fmt.Errorf("read %s: %w", topic, err)
		}
	}
	return nil
}

func (w *witness) readTopic(ctx context.Context, log bus.Log, topic string) error {
	head, err := log.Head(ctx, topic)
	if err != nil {
		return err
	}
	for w.positions[topic] < head {
		deliveries, err := log.Read(ctx, topic, w.positions[topic], head)
		if err != nil {
			return err
		}
		if len(deliveries) == 0 {
			w.positions[topic] = head
		}
		for _, d := range deliveries {
			if err := w.note(topic, d); err != nil {
				return err
			}
			w.positions[topic] = d.Position
		}
	}
	return nil
}

func (w *witness) note(topic string, d bus.Delivery) error {
	if d.UUID == "" { // a copy that a fault has sent
		return nil
	}
	var message struct {
		ID   string       `json:"id"`
		Data announcement `json:"data"`
	}
	if err := json.Unmarshal(d.Payload, &message); err != nil {
		return err
	}

	w.messages[message.ID] = true
	if topic == events.BonusSpentType {
		w.spends[message.ID] = message.Data
	} else {
		w.users[message.Data.User] = true
	}
	return nil
}

func (w *witness) sawSpend(message string) bool {
	_, saw := w.spends[message]
	return saw
}

// heads is the sum over the topics.
func (w *witness) heads() (sum int64) {
	for _, position := range w.positions {
		sum += position
	}
	return sum
}

// countMissing divides the messages that the bus had and lacks now, by whether their senders have them.
func (w *witness) countMissing(had, sendersHave map[string]bool) (owed, beyondHelp int) {
	for id := range had {
		switch {
		case w.messages[id]:
		case sendersHave[id]:
			owed++
		default:
			beyondHelp++
		}
	}
	return owed, beyondHelp
}
