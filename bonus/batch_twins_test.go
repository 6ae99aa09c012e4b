package bonus_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/servicetest"
)

func TestEachTwinEqualsItsPlainHandler(t *testing.T) {
	t.Parallel()
	for _, receiptsOff := range []bool{false, true} {
		t.Run(fmt.Sprint("receipts off: ", receiptsOff), func(t *testing.T) {
			options := consumers(welcome, "welcome-bonus@2", "members@1", "members@2")
			options.ReceiptsOff = receiptsOff
			compareTwins(t, options, topic, ledger.AlreadyPresent)
		})
	}
}

// everyRow leaves out only the database's clock and its sequences.
const everyRow = `
	SELECT 'key ' || t FROM users_who_received_bonus t
	UNION ALL SELECT 'balance ' || t FROM balances t
	UNION ALL SELECT 'event ' || (to_jsonb(t) - 'at')::text FROM account_events t
	UNION ALL SELECT 'member 1 ' || t FROM members_v1 t
	UNION ALL SELECT 'member 2 ' || t FROM members_v2 t
	UNION ALL SELECT 'receipt ' || (id, consumer) FROM ledger_receipts
	UNION ALL SELECT 'parked ' || (id, consumer, decision, state)
	          FROM ledger_parked JOIN ledger_inbox i ON i.number = inbox
	UNION ALL SELECT 'evidence ' || (row_number() OVER (ORDER BY e.number), id, consumer, delivery_kind, decision)
	          FROM ledger_evidence e JOIN ledger_inbox i ON i.number = inbox
	ORDER BY 1`

// compareTwins gives the same batches to a service with --batch and to one
// without. It fails unless those met the given decision.
func compareTwins(t *testing.T, options bonus.Options, topic string, met ledger.Decision) {
	plain := start(t, options)
	options.Batch = true
	twin := servicetest.New(t).Start(with(options))
	rows := func(s *servicetest.Service) []string {
		return Must(postgres.Select[string](t.Context(), s.DB, everyRow))(t)
	}

	rapid.Check(t, func(t *rapid.T) {
		messages := drawMessages(t, topic)
		for range 2 { // the second batch meets the rows of the first
			batch := rapid.SliceOfN(rapid.SampledFrom(messages), 2, 8).Draw(t, "batch")
			twin.Publish(topic, batch...)
			plain.Deliver(topic, batch...)
			twin.Await("the backlog is empty", func(status ledger.Status) bool { return status.Backlog == 0 })
		}

		want, got := rows(plain), rows(twin)
		if !slices.Equal(got, want) {
			t.Fatalf("only the twins wrote %q\nonly the plain handlers wrote %q",
				without(got, want), without(want, got))
		}
	})

	written := strings.Join(rows(twin), "\n")
	Contains(t, written, string(met), string(ledger.DuplicateDelivery))
}

// drawMessages makes six messages about three new users, so that a batch of
// them has repeats and several about one user.
func drawMessages(t *rapid.T, topic string) (messages []string) {
	users := []string{events.NewID(), events.NewID(), events.NewID()}
	for i := range 6 {
		id := events.NewID()
		user := rapid.SampledFrom(users).Draw(t, "user")
		time := rapid.SampledFrom([]string{`null`, fmt.Sprintf(`"2026-01-05T10:00:0%d.123456Z"`, i)}).Draw(t, "time")
		code := rapid.SampledFrom([]string{`null`, `""`, `"SPRING"`, `"a\"b\\,{}"`}).Draw(t, "code")

		message := event(id, 2, `{"user_id":"`+user+`","referral_code":`+code+`}`)
		if topic == commands {
			message = command(id, user, rapid.Int64Range(1, 100).Draw(t, "amount"))
		}
		messages = append(messages, strings.Replace(message, `"data"`, `"time":`+time+`,"data"`, 1))
	}
	return messages
}

func without(rows, others []string) []string {
	return slices.DeleteFunc(slices.Clone(rows), func(row string) bool { return slices.Contains(others, row) })
}
