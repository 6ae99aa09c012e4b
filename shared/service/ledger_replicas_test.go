package service_test

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"example.com/bonuslab/shared/ledger"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/servicetest"
	"example.com/bonuslab/shared/web"
)

var (
	shipping = contract("shipping@1", 1, ledger.Handle(into("v1")))
	listing  = contract("listing@1", 1, ledger.Project("v2", "id", into("v2")))
)

func overview(s *servicetest.Service) ledger.Overview {
	return servicetest.Get[ledger.Overview](s, "/admin/status")
}

func statusOf(s *servicetest.Service, name string) ledger.ContractStatus {
	all := overview(s).Contracts
	return all[slices.IndexFunc(all, func(c ledger.ContractStatus) bool { return c.Consumer == name })]
}

func drained(s *servicetest.Service) {
	s.Await("the backlog is empty", func(status ledger.Status) bool { return status.Backlog == 0 })
}

func rows(t *testing.T, s *servicetest.Service) [2]int64 {
	return [2]int64{Number(t, s.DB, `SELECT count(*) FROM v1`), Number(t, s.DB, `SELECT count(*) FROM v2`)}
}

func orders(count int) (all []string) {
	for i := range count {
		all = append(all, paid(fmt.Sprint(i), fmt.Sprint("o", i)))
	}
	return all
}

func TestReplicasWithDifferentContractsEachGetEveryMessageOnce(t *testing.T) {
	t.Parallel()
	s := servicetest.New(t).Start(shop(shipping))
	s.Replica().Start(shop(listing))
	s.Replica().Start(shop(listing))
	for _, payload := range orders(100) {
		s.Publish(updated, payload)
	}
	drained(s)
	Equal(t, "rows", rows(t, s), [2]int64{100, 100})
	Equal(t, "evidence",
		Number(t, s.DB, `SELECT count(*) FROM ledger_evidence WHERE delivery_kind = 'initial-delivery'`), 200)
	Equal(t, "other evidence", Number(t, s.DB, `SELECT count(*) FROM ledger_evidence`), 200)
	Equal(t, "replicas", []int64{statusOf(s, "shipping@1").Replicas, statusOf(s, "listing@1").Replicas}, []int64{1, 2})
}

func TestAStoppedContractIsNoBacklogAndCatchesUpInOrder(t *testing.T) {
	t.Parallel()
	s, counted := servicetest.New(t), numbering(func(context.Context, *sql.Tx) error { return nil })
	Exec(t, s.DB, `CREATE TABLE numbered (id text, earlier int UNIQUE, tx bigint)`)
	s.Start(shop(counted)).Start(shop(listing)).Deliver(updated, paid("1", "c"), paid("2", "a"), paid("1", "c"), "junk")
	stopped := statusOf(s, "orders@1")
	Equal(t, "its state and its own backlog", fmt.Sprint(stopped.State, " ", stopped.Backlog), "stopped 4")

	s.Stop()
	s.Publish(updated, paid("3", "b"))
	drained(s.Start(shop(counted)))
	Equal(t, "the order",
		Must(postgres.One[string](t.Context(), s.DB, `SELECT string_agg(id, '' ORDER BY earlier) FROM numbered`))(t), "cab")
	Equal(t, "a repeat", s.Decisions("orders@1", "c"), decisions{ledger.Recorded, ledger.Suppressed})
	Equal(t, "the junk is parked for it too", statusOf(s, "orders@1").Parked, 1)
}

func TestANewContractGetsHistoryOnlyByARewindAtAnyReplica(t *testing.T) {
	t.Parallel()
	s := servicetest.New(t).Start(shop(shipping))
	s.Deliver(updated, paid("1", "a"))
	s.Start(shop(listing)).Start(shop(shipping)).Deliver(updated, paid("2", "b"))
	other := s.Replica().Start(shop(listing))
	drained(s)
	Equal(t, "rows", rows(t, s), [2]int64{2, 1})

	other.Stop()
	Must(web.Post[struct{}](t.Context(), s.Client, "/admin/rewind", servicetest.Why))(t)
	drained(s)
	drained(other.Start(shop(listing)))
	Equal(t, "rows", rows(t, s), [2]int64{2, 2})
	Equal(t, "the cause", s.Evidence("listing@1", "a")[0].Operation.Kind, "rewind")
}

func TestARollbackToAnOlderVersionDoesNotActAgain(t *testing.T) {
	t.Parallel()
	newer := contract("shipping@2", 2, ledger.Handle(into("v2")))
	delete(newer.Readers, 1)
	s := servicetest.New(t).Start(shop(shipping)).Start(shop(newer))
	s.Deliver(updated,
		servicetest.Event("/shop", "1", updated, 2, `{"order_id":"a"}`), paid("2", "only version 1 reads this"))
	drained(s.Start(shop(shipping)))
	Equal(t, "rows", rows(t, s), [2]int64{1, 1})
}

func TestARewindIsRefusedWhileAnUnguardedContractIsOnlyStopped(t *testing.T) {
	t.Parallel()
	unguarded := shipping
	unguarded.Unguarded = true
	s := servicetest.New(t).Start(shop(unguarded)).Start(shop(listing))
	_, err := web.Post[struct{}](t.Context(), s.Client, "/admin/rewind", servicetest.Why)
	Refused(t, err, "shipping@1 checks no receipts")
}

func TestARewindAfterAQuietDayIsNoStall(t *testing.T) {
	t.Parallel()
	s := servicetest.New(t).Start(shop(shipping))
	s.Deliver(updated, paid("1", "a"))
	Exec(t, s.BusDB(), `UPDATE bus_messages SET published_at = now() - interval '1 day'`)
	Exec(t, s.DB, `
		CREATE FUNCTION quiet() RETURNS trigger LANGUAGE plpgsql
			AS $$ BEGIN NEW.progressed_at = now() - interval '1 day'; RETURN NEW; END $$;
		CREATE TRIGGER quiet BEFORE UPDATE ON ledger_replicas FOR EACH ROW EXECUTE FUNCTION quiet();
		UPDATE ledger_replicas SET trouble = ''`)
	holder := Must(s.DB.BeginTx(t.Context(), nil))(t)
	Must(holder.Exec(`LOCK ledger_evidence IN SHARE MODE`))(t)
	Must(web.Post[struct{}](t.Context(), s.Client, "/admin/rewind", servicetest.Why))(t)
	status := overview(s).Status
	Check(t, holder.Commit())
	Equal(t, "its message is old, and has not stalled",
		[]bool{status.BacklogAge > 3600, status.Stalled < 3600}, []bool{true, true})
}

func TestQueuedCallsFromABackupAreNotMadeAgain(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	call := func(context.Context, ledger.Message[order], string) error {
		calls.Add(1)
		return nil
	}
	mail := contract("mail@1", 1, ledger.External(ledger.Receiver[order]{Timeout: 10 * time.Second, Call: call}))
	s := servicetest.New(t).Start(shop(mail)).Start(shop(listing))
	s.Deliver(updated, orders(2100)...)
	Exec(t, s.DB, `CREATE TABLE backup AS TABLE ledger_queue; DELETE FROM ledger_queue`)
	s.Start(shop(mail))
	Exec(t, s.DB, `INSERT INTO ledger_queue TABLE backup; UPDATE ledger_positions SET position = position - 1`)
	s.Await("all are dealt with", func(status ledger.Status) bool { return status.Backlog+status.CallsOwed == 0 })
	Equal(t, "calls, parked items", []int64{calls.Load(), overview(s).Parked}, []int64{0, 2100})
}

func TestAStoppedContractKeepsItsQueueUntilAnOperatorDropsIt(t *testing.T) {
	t.Parallel()
	other := contract("other@1", 1, ledger.Handle(into("v2")))
	s := servicetest.New(t).Start(shop(shipping, listing, other)).Start(shop(shipping, listing))
	retire := func(name string, drop bool) (ledger.Retired, error) {
		request := ledger.Retire{Consumer: name, Drop: drop, Request: servicetest.Why}
		return web.Post[ledger.Retired](t.Context(), s.Client, "/admin/retire", request)
	}
	refused := func(name, cause string) {
		_, err := retire(name, false)
		Refused(t, err, cause)
	}
	refused("shipping@1", "is running")
	refused("unknown@1", "no contract")
	Must(retire(" Other@1 ", false))(t)

	s.Start(shop(shipping)).Deliver(updated, orders(37)...)
	Exec(t, s.DB, `
		UPDATE ledger_queue SET at = at - interval '8 days';
		UPDATE ledger_replicas SET alive_until = alive_until - interval '8 days'`)
	s.Start(shop(shipping))
	refused("listing@1", "holds 37 messages")
	Equal(t, "states", statusOf(s, "other@1").State+", "+statusOf(s, "listing@1").State, "retired, stopped")
	Equal(t, "waiting for nobody", overview(s).Unattended, 37)

	Equal(t, "dropped", Must(retire("listing@1", true))(t).Dropped, 37)
	dropped := s.Evidence("listing@1", "o36")[0]
	Equal(t, "its evidence", string(dropped.Decision)+" by "+dropped.Operation.By, "dropped-when-retired by tester")
	Equal(t, "the status", overview(s).Status, ledger.Status{})

	s.Start(shop(shipping, listing)).Deliver(updated, paid("new", "c"))
	Equal(t, "rows", rows(t, s), [2]int64{38, 1})
	Contains(t, s.Log(), "only a replay gives it the messages that it has missed")
	switchTo := ledger.Switch{Consumer: "listing@1", Request: servicetest.Why}
	_, err := web.RunJob[ledger.Switched](t.Context(), s.Client, "/admin/projections/switch", switchTo, nil)
	Refused(t, err, "has not processed 37")
}

func TestALockedRowHoldsUpOnlyItsOwnSubjectAndShowsAsRetrying(t *testing.T) {
	t.Parallel()
	handle := func(ctx context.Context, tx *sql.Tx, m ledger.Message[order]) (bool, error) {
		if m.ID == "3" { // it needs no lock, and must still wait its turn
			return postgres.Changed(ctx, tx, `INSERT INTO v2 SELECT id, payment FROM v1 WHERE id = $1`, m.Data.ID)
		}
		const upsert = `INSERT INTO v1 VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET payment = $2`
		if err := postgres.Exec(ctx, tx, upsert, m.Data.ID, m.ID); err != nil {
			return false, fmt.Errorf("it failed: %v", err) //nolint:errorlint // a handler may hide the cause
		}
		return true, nil
	}
	s := servicetest.New(t)
	s.KeepPauses = true
	s.Start(shop(contract("payments@1", 1, ledger.Handle(handle))))
	Exec(t, s.DB, `INSERT INTO v1 VALUES ('locked')`)
	holder := Must(s.DB.BeginTx(t.Context(), nil))(t)
	Must(holder.Exec(`SELECT FROM v1 FOR UPDATE`))(t)

	s.Publish(updated, paid("1", "a"), paid("2", "locked"), paid("3", "locked"), paid("4", "b"))
	s.Publish(updated, paid("5", "c"))
	Eventually(t, "the others are done, and it waits", func() bool {
		c := statusOf(s, "payments@1")
		return c.Backlog == 0 && c.Retrying == 2
	})
	Equal(t, "rows", rows(t, s), [2]int64{4, 0})
	Contains(t, overview(s).Retries[0].Reason, "lock timeout")

	Check(t, holder.Commit())
	s.Advance(time.Hour)
	Equal(t, "3 came after 2", Number(t, s.DB, `SELECT count(*) FROM v2 WHERE payment = '2'`), 1)
	Equal(t, "the status", overview(s).Status, ledger.Status{})
}
