//go:build unix

package faults

import (
	"math/rand/v2"
	"sync"
	"syscall"
	"testing"

	"example.com/bonuslab/shared/ledger"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/web"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/stack"
)

func TestManyCopiesStartAtOnceOnEmptyDatabases(t *testing.T) {
	t.Parallel()
	w := prepare(t, Server(t), stack.Config{})
	w.exec(stack.BusDatabase, `DROP SCHEMA public CASCADE; CREATE SCHEMA public`)
	copies := []string{registration, "registration-2", "registration-3", bonus, "bonus-2", "bonus-3"}
	w.start(copies...)
	for _, name := range copies {
		w.awaitReady(name, true)
	}
	w.register(5)
	w.settled()
}

func TestUsersRegisterBeforeBonusHasEverRun(t *testing.T) {
	t.Parallel()
	w := prepare(t, Server(t), stack.Config{})
	w.start(registration)
	w.register(5)
	w.start(bonus)
	w.settled()
}

func (w *world) terminate(name string) {
	Check(w.t, w.Signal(name, syscall.SIGTERM))
	Eventually(w.t, name+" has ended", func() bool { return !w.Up(name) })
}

func TestSIGTERMAgainAndAgainUnderLoad(t *testing.T) {
	w := start(t)
	w.underLoad(func() {
		for i := range 12 {
			name := []string{bonus, registration}[i%2]
			w.awaitMore(30)
			w.terminate(name)
			w.start(name)
		}
	})
	w.settled()
}

func TestContractsAreEnabledAndRetiredByRollingRestartsAndKills(t *testing.T) {
	w := start(t)
	restart := func(name string, contracts ...string) {
		Check(t, w.Start(t.Context(), name, func(s *process.Spec) { s.Consumers = contracts }))
		w.awaitMore(100)
	}
	w.underLoad(func() {
		w.awaitMore(100)
		restart("bonus-2", "members@1", "members@2")
		replay := ledger.Replay{Consumer: "members@2", All: true, Request: stack.Because("new")}
		Must(web.RunJob[ledger.Replayed](t.Context(), w.Client("bonus-2"), "/admin/replay", replay, nil))(t)
		w.Kill(bonus) // the only one that grants
		w.awaitMore(100)
		restart(bonus, "welcome-bonus@2")
		restart(bonus, "welcome-bonus@1")
		restart("bonus-2", "members@2")
	})
	w.settled()
	Equal(t, "rows of the new projection", w.number(bonus, `SELECT count(*) FROM members_v2`), int64(len(w.accepted)))
}

func TestAnotherReplicaTakesOverFromAFrozenOne(t *testing.T) {
	w := start(t)
	holding := Must(w.Arm(bonus, process.BeforeCommit))(t) // it has the subscription and the receipts' locks
	w.register(1)
	Check(t, holding(t.Context()))
	Check(t, w.Signal(bonus, stack.Freeze))
	w.start("bonus-2")
	w.register(3)
	Eventually(t, "the other has granted", func() bool { return w.number(bonus, `SELECT count(*) FROM balances`) == 4 })
	Equal(t, "the frozen one's locks were freed within 30 s, by the server's clock", w.number(bonus, `
		SELECT count(*) FROM account_events WHERE at > (SELECT min(registered_at) FROM members_v1) + '30 s'`), 0)

	Check(t, w.Signal(bonus, stack.Thaw))
	Check(t, w.Order(bonus, process.Order{Wake: true}))
	w.Stop("bonus-2")
	w.register(3)
	w.settled()
}

func TestThreeReplicasFiveCopiesRandomKillsAndARewind(t *testing.T) {
	w := start(t)
	replicas := []string{bonus, "bonus-2", "bonus-3"}
	w.start(replicas[1:]...)
	random := rand.New(rand.NewPCG(17, 0))
	for range 10 {
		w.publishUsers(300, 5)
		victim := replicas[random.IntN(3)]
		w.Kill(victim)
		w.start(victim)
	}
	w.settled()
	Must(web.Post[struct{}](t.Context(), w.Client(bonus), "/admin/rewind", stack.Because("a test")))(t)
	w.settled()
	rewound := w.number(bonus, `SELECT count(*) FROM ledger_evidence WHERE operation IS NOT NULL`)
	Equal(t, "evidence that carries the rewind", rewound, 2*10*300*5)
}

func TestOverlappingReplaysAreKilledHalfWayAndRunAgain(t *testing.T) {
	t.Parallel()
	w := prepare(t, Server(t), stack.Config{})
	w.start(registration)
	Check(t, w.Start(t.Context(), bonus, func(s *process.Spec) { s.Consumers = []string{"members@1"} }))
	w.publishUsers(5000, 1)
	Check(t, w.Settle(t.Context()))
	Check(t, w.Start(t.Context(), bonus, func(s *process.Spec) { s.Consumers = nil }))

	bulk := ledger.Replay{Consumer: "welcome-bonus@1", All: true}
	single := ledger.Replay{Consumer: bulk.Consumer, Selection: ledger.Selection{User: w.accepted[4000]}}
	halfWay := Must(w.Arm(bonus, process.BeforeCommit, 2))(t)
	var replays sync.WaitGroup
	var cutShort error
	replays.Go(func() { _, cutShort = w.Replay(t.Context(), bulk) })
	Check(t, halfWay(t.Context()))
	Equal(t, "a single replay beside it", Must(w.Replay(t.Context(), single))(t).Decisions[ledger.Recorded], 1)
	w.Kill(bonus)
	replays.Wait()
	Refused(t, cutShort, "safe to run this again")

	w.start(bonus)
	results := make([]ledger.Replayed, 2)
	for i := range results {
		replays.Go(func() { results[i], _ = w.Replay(t.Context(), bulk) })
	}
	w.register(20)
	replays.Wait()
	effects := results[0].Decisions[ledger.Recorded] + results[1].Decisions[ledger.Recorded]
	Equal(t, "effects left for the two bulk replays", effects, 5000-2000-1)
	w.settled()
}

func TestARebuildIsKilledHalfWay(t *testing.T) {
	w := start(t)
	w.publishUsers(5000, 1)
	w.settled()
	w.exec(bonus, `UPDATE balances SET balance = 57`)
	rebuild := func() error {
		_, err := web.RunJob[struct{}](t.Context(), w.Client(bonus), "/admin/balances/rebuild", struct{}{}, nil)
		return err
	}
	// A lock on the last account holds the rebuild after its first pages.
	holder := Must(Must(w.DB(t.Context(), bonus))(t).BeginTx(t.Context(), nil))(t)
	Must(holder.Exec(`SELECT FROM balances WHERE user_id = $1 FOR UPDATE`, w.accepted[4999]))(t)
	ended := make(chan error)
	go func() { ended <- rebuild() }()
	Eventually(t, "it is half-way", func() bool {
		return w.number(bonus, `SELECT count(*) FROM balances WHERE balance = 50`) == 4000
	})
	w.Kill(bonus)
	Refused(t, <-ended, "safe to run this again")
	Check(t, holder.Rollback())

	w.start(bonus)
	Equal(t, "a reader meanwhile", Must(w.Balance(t.Context(), w.accepted[4999]))(t), 57)
	Check(t, rebuild())
	w.settled()
}

func TestABatchThatRunsOutOfTimeIsSplit(t *testing.T) {
	w := start(t)
	w.exec(bonus, `
		CREATE FUNCTION crawl() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			IF (SELECT count(*) FROM account_events WHERE at = now()) > 1 THEN PERFORM pg_sleep(3600); END IF;
			RETURN NULL;
		END $$;
		CREATE TRIGGER crawl AFTER INSERT ON account_events EXECUTE FUNCTION crawl()`)
	w.publishUsers(2, 1)
	Eventually(t, "both are granted", func() bool { return w.number(bonus, `SELECT count(*) FROM balances`) == 2 })
	w.settled()
}
