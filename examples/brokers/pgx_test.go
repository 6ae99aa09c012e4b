//go:build unix

package main

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"net/http/httptest"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/operation"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/web"
)

// The brokers' suite delivers through pgx. This runs the rest of the ledger on it.
func TestReplayProjectionsAndExternalCallsWorkOnPgx(t *testing.T) {
	w := world{T: t, db: Must(sql.Open("pgx", URL(t)))(t)}
	why := operation.Request{Reason: "a test", By: "tester"}
	defer w.db.Close()
	Exec(t, w.db, tables)
	projection, mail := contract, contract
	projection.Effect = ledger.Project("welcomed", "user_id", welcome)
	mail.Name, mail.Effect = "mail@1", ledger.External(ledger.Receiver[events.UserRegistered]{
		Timeout: time.Minute, Call: func(context.Context, ledger.Message[events.UserRegistered], string) error {
			return errors.New("no answer")
		},
	})
	l := Must(ledger.New(t.Context(), w.db, ledger.Config{
		Contracts: []ledger.Consumer{projection, mail},
		Log:       slog.New(slog.DiscardHandler),
	}))(t)
	server := httptest.NewServer(l.Admin("token"))
	defer server.Close()
	admin := web.Client{URL: server.URL, Token: "token"}
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { _ = l.Run(ctx) })
	defer running.Wait()
	defer stop()

	user, payload := w.newUser()
	Check(t, l.Receive(message.NewMessage("", payload)))
	Eventually(t, "the call is parked", func() bool { return w.parked() == 1 })
	Equal(t, "its bytes", Must(web.Get[ledger.ParkedMessage](ctx, admin, "/admin/parked/1"))(t).Payload, payload)
	Must(web.Post[struct{}](ctx, admin, "/admin/parked/resolve", ledger.Resolve{Number: 1, As: "sent", Request: why}))(t)
	Check(t, l.Receive(message.NewMessage("", []byte("junk"))))
	Must(web.Post[struct{}](ctx, admin, "/admin/parked/discard", ledger.Discard{Numbers: []int64{2, 3}, Request: why}))(t)
	for _, dryRun := range []bool{true, false} {
		replay := ledger.Replay{
			Consumer: "welcome@1",
			All:      true,
			DryRun:   dryRun,
			Since:    new(operation.Time(time.Unix(0, 0))),
			Request:  why,
		}
		Equal(t, "a replay", Must(web.RunJob[ledger.Replayed](ctx, admin, "/admin/replay", replay, nil))(t).Decisions,
			map[ledger.Decision]int64{ledger.Suppressed: 1, ledger.EnvelopeRejected: 1})
	}
	evidence := Must(web.All[ledger.Evidence](ctx, admin, "/admin/evidence", url.Values{"user": {user}}))(t)
	Equal(t, "who replayed", evidence[len(evidence)-1].Operation.By, "tester")
	request := ledger.Switch{Consumer: "welcome@1", Request: why}
	Must(web.RunJob[ledger.Switched](ctx, admin, "/admin/projections/switch", request, nil))(t)
	Equal(t, "the projection's row", string(Must(l.Read(ctx, "welcome", user))(t)["user_id"]), `"`+user+`"`)
}
