package service_test

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/operation"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/servicetest"
	"example.com/bonuslab/shared/web"
)

func decide(t *testing.T, s *servicetest.Service, d ledger.DecideParked) (int64, error) {
	d.Request = servicetest.Why
	result, err := web.RunJob[ledger.DecidedParked](t.Context(), s.Client, "/admin/parked/decide", d, nil)
	return result.Items, err
}

func TestParkedItemsAreSummedUpAndDiscardedByAFilter(t *testing.T) {
	t.Parallel()
	payloads := []string{servicetest.Event("/shop", "new", updated, 3, `{}`)}
	for i := range 1200 {
		payloads = append(payloads, fmt.Sprint("junk ", i))
	}
	s := servicetest.New(t).Start(shop(shipping, listing))
	s.Deliver(updated, payloads...)
	summary := servicetest.Get[ledger.ParkedSummary](s, "/admin/parked-summary?consumer=Shipping")
	Equal(t, "items, reasons, the most frequent",
		[]int64{summary.Items, int64(len(summary.Reasons)), summary.Reasons[0].Items}, []int64{1201, 2, 1200})

	junk := ledger.ParkedFilter{Consumer: "shipping@1", Decision: ledger.EnvelopeRejected, Match: "json OBJECT"}
	Equal(t, "listed", len(Must(web.All[ledger.Parked](t.Context(), s.Client, "/admin/parked", junk.Query()))(t)), 1200)
	dryRun := ledger.DecideParked{As: "discarded", ParkedFilter: junk, DryRun: true}
	Equal(t, "a dry run", Must(decide(t, s, dryRun))(t), 1200)
	tomorrow := ledger.ParkedFilter{Since: new(operation.Time(time.Now().Add(24 * time.Hour)))}
	Equal(t, "since tomorrow", Must(decide(t, s, ledger.DecideParked{As: "discarded", ParkedFilter: tomorrow}))(t), 0)
	Equal(t, "calls among them", Must(decide(t, s, ledger.DecideParked{As: "sent", All: true}))(t), 0)
	_, err := decide(t, s, ledger.DecideParked{As: "discarded", ParkedFilter: ledger.ParkedFilter{Match: " "}})
	Refused(t, err, "--all")
	_, err = web.All[ledger.Parked](t.Context(), s.Client, "/admin/parked", url.Values{"decision": {"failed"}})
	Refused(t, err, "handler-failed")
	Equal(t, "parked so far", overview(s).Parked, 2402)

	Equal(t, "discarded", Must(decide(t, s, ledger.DecideParked{As: "discarded", ParkedFilter: junk}))(t), 1200)
	Equal(t, "left", []int64{statusOf(s, "shipping@1").Parked, statusOf(s, "listing@1").Parked}, []int64{1, 1201})
	operations := servicetest.Get[web.Page[ledger.PastOperation]](s, "/admin/operations").Items
	Equal(t, "operations", len(operations), 1)
	Contains(t, operations[0].Detail, "consumer=shipping@1")
}

func TestAFailingReceiverParksOnlyAFewCallsWhichAreResolvedAtOnce(t *testing.T) {
	t.Parallel()
	var mended atomic.Bool
	var taken atomic.Int64
	call := func(context.Context, ledger.Message[order], string) error {
		if !mended.Load() {
			return errors.New("the receiver answered 503")
		}
		taken.Add(1)
		return nil
	}
	receiver := ledger.Receiver[order]{Timeout: 10 * time.Second, Call: call}
	s := servicetest.New(t).Start(shop(contract("mail@1", 1, ledger.External(receiver))))
	s.Deliver(updated, orders(300)...)
	Eventually(t, "calls are slowed", func() bool { return strings.Contains(statusOf(s, "mail@1").Trouble, "slowed") })
	Equal(t, "only a few are parked", overview(s).Parked < 20, true)

	mended.Store(true)
	s.Await("the rest are made", func(status ledger.Status) bool { return status.CallsOwed == 0 })
	parked := overview(s).Parked
	notSent := ledger.DecideParked{As: "not-sent", ParkedFilter: ledger.ParkedFilter{Match: "503"}}
	Equal(t, "resolved", Must(decide(t, s, notSent))(t), parked)
	s.Await("those are made too", func(status ledger.Status) bool { return status == ledger.Status{} })
	Equal(t, "calls taken", taken.Load(), 300)
}

func TestAnOperationFromTheEndOfTimeIsIgnoredAndAStoredOneIsListed(t *testing.T) {
	t.Parallel()
	s := servicetest.New(t).Start(shop(shipping))
	op := Must(servicetest.Why.Begin("resend", "all"))(t)
	op.At = time.Date(9999, 12, 31, 23, 59, 59, 0, time.FixedZone("", -5*3600))
	msg := message.NewMessage("", []byte(paid("1", "a")))
	msg.Metadata.Set(operation.MetadataKey, Must(op.Metadata())(t))
	Check(t, s.Bus.Publish(updated, msg))
	drained(s)
	Equal(t, "its operation", s.Evidence("shipping@1", "a")[0].Operation, nil)

	Check(t, ledger.RecordOperation(t.Context(), s.DB, op))
	Exec(t, s.DB, `INSERT INTO ledger_evidence (inbox, consumer, delivery_kind, decision, reason, operation)
		SELECT inbox, consumer, delivery_kind, decision, reason, (SELECT id FROM ledger_operations) FROM ledger_evidence`)
	Equal(t, "in the evidence", s.Evidence("shipping@1", "a")[1].Operation.ID, op.ID)
	Equal(t, "in the list", servicetest.Get[web.Page[ledger.PastOperation]](s, "/admin/operations").Items[0].ID, op.ID)
}
