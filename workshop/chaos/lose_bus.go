package chaos

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/workshop/stack"
)

// loseBus waits until the bus again has every message that it had and that a sender still has.
// It has fired if the topics had grown beyond the heads that lose leaves them with.
func (r *run) loseBus(ctx context.Context, b blow, headsLeft int64, lose func() error) (bool, error) {
	witness := &r.past.bus
	witness.startOver() // to leave out what has been pruned
	if err := r.readBus(ctx); err != nil {
		return false, err
	}

	b.admit()
	wait.Pause(ctx, b.delay, nil)
	if err := r.readBus(ctx); err != nil {
		return false, err
	}
	began := time.Now()
	if err := lose(); err != nil {
		return false, err
	}
	fired := witness.heads() > headsLeft
	had := witness.messages
	witness.startOver()

	sendersHave, err := r.readOutboxes(ctx)
	if err != nil {
		return false, err
	}
	var owed, beyondHelp int
	err = r.awaitRecovery(ctx, stack.BusDatabase, began, func() (bool, error) {
		if err := witness.read(ctx, r.Bus); err != nil {
			return false, err
		}
		owed, beyondHelp = witness.countMissing(had, sendersHave)
		if owed > 0 {
			return false, fmt.Errorf("it lacks %d messages that their senders still have", owed)
		}
		return true, nil
	})
	r.past.messagesGone += beyondHelp
	return fired, err
}

// loseStreams deletes the stream of each topic, with its consumers, under open connections.
func loseStreams(r *run, ctx context.Context, _ string, b blow) (bool, error) {
	conn, err := nats.Connect(r.nats.URL)
	if err != nil {
		return false, err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return false, err
	}

	return r.loseBus(ctx, b, 0, func() error {
		for _, topic := range topics {
			if err := deleteStream(ctx, js, topic); err != nil {
				return fmt.Errorf("delete the stream of %s: %w", topic, err)
			}
		}
		return nil
	})
}

func deleteStream(ctx context.Context, js jetstream.JetStream, topic string) error {
	name, err := js.StreamNameBySubject(ctx, topic)
	if errors.Is(err, jetstream.ErrStreamNotFound) { // it has had no message yet
		return nil
	}
	if err != nil {
		return err
	}
	return js.DeleteStream(ctx, name)
}

// killNATS loses nothing, since the server's files stay. So no recovery may follow.
func killNATS(r *run, ctx context.Context, _ string, _ blow) (bool, error) {
	if err := r.nats.KillAndRestart(ctx); err != nil {
		return false, err
	}
	if err := r.redirect(stack.BusDatabase, r.nats.URL); err != nil {
		return false, err
	}
	return true, stack.Until(ctx, "NATS was back", func() (bool, error) { return true, r.Bus.Ping(ctx) })
}
