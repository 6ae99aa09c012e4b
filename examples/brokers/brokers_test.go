//go:build unix

package main

import (
	"database/sql"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/rcrowley/go-metrics"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
)

// hangVariable makes this program a consumer. After it has committed the message with that UUID, it hangs.
const hangVariable = "BROKERS_HANG_AFTER"

func TestMain(m *testing.M) {
	uuid, isConsumer := os.LookupEnv(hangVariable)
	if !isConsumer {
		logger = watermill.NopLogger{}
		metrics.UseNilMetrics = true // or the Kafka client leaves a goroutine behind
		Main(m)
		return
	}
	log.Fatal(consume(os.Args[1], os.Args[2], os.Args[3], func(next message.HandlerFunc) message.HandlerFunc {
		return func(msg *message.Message) ([]*message.Message, error) {
			produced, err := next(msg)
			if err == nil && msg.UUID == uuid {
				fmt.Println("hanging before the ack")
				select {}
			}
			return produced, err
		}
	}))
}

type world struct {
	*testing.T
	db        *sql.DB
	publisher message.Publisher
}

func TestOneHandlerOnEachBroker(t *testing.T) {
	for name, open := range brokers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			address := servers[name](t)
			databaseURL := URL(t)
			publisher, subscriber, err := open(address)
			Check(t, err)
			t.Cleanup(func() { Check(t, errors.Join(subscriber.Close(), publisher.Close())) })
			db := Open(t, databaseURL)
			consumer := func(hangAfter string) process {
				cmd := exec.Command(Must(os.Executable())(t), name, address, databaseURL)
				cmd.Env = append(os.Environ(), hangVariable+"="+hangAfter)
				p := start(t, cmd)
				Eventually(t, "a consumer runs", func() bool { return strings.Contains(p.output(), "Starting handler") })
				return p
			}
			step := func(what string, do func(world)) {
				if !t.Run(what, func(t *testing.T) { do(world{t, db, publisher}) }) {
					t.FailNow()
				}
			}
			first := consumer("the last")
			var second process

			step("a duplicate", func(w world) {
				user, payload := w.newUser()
				w.publish(payload, payload)
				w.grantedOnce(ledger.Suppressed, user)
			})
			step("a new id", func(w world) {
				user, payload := w.newUser()
				w.publish(payload, w.event(user))
				w.grantedOnce(ledger.AlreadyPresent, user)
			})
			step("a bad message between good ones", func(w world) {
				before, first := w.newUser()
				after, last := w.newUser()
				w.publish(first, []byte(`{"this is":"no event"}`), last) // JSON, because watermill-sql stores nothing else
				w.grantedOnce(ledger.Recorded, before, after)
				Eventually(w, "it is parked", func() bool { return w.parked() == 1 })
			})
			step("a kill before the ack", func(w world) {
				user, payload := w.newUser()
				Check(w, publisher.Publish(topic, message.NewMessage("the last", payload)))
				Eventually(w, "the consumer hangs", func() bool {
					return strings.Contains(first.output(), "hanging before the ack")
				})
				w.grantedOnce(ledger.Recorded, user)
				first.kill()
				second = consumer("none")
				w.grantedOnce(ledger.Suppressed, user)
			})
			step("two consumers", func(w world) {
				third := consumer("none")
				var users []string
				worked := func(p process) int { return strings.Count(p.output(), "decision="+string(ledger.Recorded)) }
				before := worked(second)
				Eventually(w, "each has granted to several users", func() bool {
					user, payload := w.newUser()
					users = append(users, user)
					w.publish(payload, payload, w.event(user))
					return worked(second) >= before+5 && worked(third) >= 5
				})
				w.grantedOnce(ledger.Suppressed, users...)
				w.grantedOnce(ledger.AlreadyPresent, users...)
				Equal(w, "parked", w.parked(), 1)
			})
			if send := foreignSenders[name]; send != nil {
				step("messages that Watermill cannot read", func(w world) { w.goesOnAfter(send(w, address)) })
			}
		})
	}
}

func (w world) event(user string) []byte {
	return Must(Must(events.New("/registration", topic, 2, events.UserRegistered{UserID: user}))(w).Marshal())(w)
}

func (w world) newUser() (user string, payload []byte) {
	user = events.NewID()
	return user, w.event(user)
}

func (w world) publish(payloads ...[]byte) {
	for _, payload := range payloads {
		Check(w, w.publisher.Publish(topic, message.NewMessage(watermill.NewUUID(), payload)))
	}
}

func (w world) parked() int64 { return Number(w, w.db, `SELECT count(*) FROM ledger_parked`) }

// grantedOnce waits until each user has a delivery with that decision, and then wants one grant for each.
func (w world) grantedOnce(decision ledger.Decision, users ...string) {
	w.Helper()
	Eventually(w, "each user has "+string(decision), func() bool {
		return len(users) == Must(postgres.One[int](w.Context(), w.db, `
			SELECT count(DISTINCT subject) FROM ledger_evidence JOIN ledger_inbox i ON i.number = inbox
			WHERE decision = $1 AND subject = ANY ($2)`, decision, postgres.List(users)))(w)
	})
	Equal(w, "users who do not have 50", Must(postgres.Select[string](w.Context(), w.db, `
		SELECT id FROM unnest($1::uuid[]) AS id
		WHERE (SELECT sum(amount) FROM grants WHERE user_id = id) IS DISTINCT FROM 50`,
		postgres.List(users)))(w), []string{})
}
