package outbox_test

import (
	"fmt"
	"math"
	"net/http"
	"testing"

	"github.com/labstack/echo/v4"

	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/retention"
	"example.com/bonuslab/shared/service"
	"example.com/bonuslab/shared/servicetest"
)

// sender has a route that spares a test the wait for the forwarder's next poll.
var sender = service.Definition{Name: "sender", Routes: func(s *service.Service) {
	s.Routes.POST("/wake", func(echo.Context) error {
		s.Outbox.Wake()
		return nil
	})
}}

// sendEach sends messages of the topic a, each as a batch of its own. Their ids are their subjects.
func sendEach(t *testing.T, s *servicetest.Service, ids ...string) {
	for _, id := range ids {
		store(t, s, fmt.Sprintf(`VALUES ('a', '%[1]s', '{"id":"%[1]s"}')`, id))
		s.Do(http.MethodPost, "/wake", "")
		servicetest.Settle(s)
	}
}

func idsOnBus(t *testing.T, s *servicetest.Service) (ids string) {
	for _, d := range Must(s.Bus.Read(t.Context(), "a", 0, math.MaxInt64))(t) {
		ids += d.UUID
	}
	return ids
}

// cutBus does to the topic what a restore would.
func cutBus(t *testing.T, s *servicetest.Service, head int) {
	Exec(t, s.BusDB(), fmt.Sprintf(`
		DELETE FROM bus_messages WHERE position > %[1]d; UPDATE bus_topics SET head = %[1]d; DELETE FROM bus_removed`, head))
}

func republishes(t *testing.T, s *servicetest.Service) int64 {
	return Number(t, s.DB, `SELECT count(*) FROM outbox_operations WHERE kind = 'republish'`)
}

func awaitOnBus(t *testing.T, s *servicetest.Service, ids string) {
	t.Helper()
	Eventually(t, "the bus has enough messages", func() bool { return len(idsOnBus(t, s)) >= len(ids) })
	servicetest.Settle(s)
	Equal(t, "on the bus", idsOnBus(t, s), ids)
}

func TestOnlyWhatTheBusHasLostIsPublishedAgainAndOnlyByOneForwarder(t *testing.T) {
	t.Parallel()
	s := servicetest.New(t).Start(sender)
	s.Replica().Start(sender)
	sendEach(t, s, "a", "b")
	Eventually(t, "both are checked", func() bool {
		return Number(t, s.DB, `SELECT count(*) FROM outbox_batches WHERE checked`) == 2
	})
	sendEach(t, s, "c")
	cutBus(t, s, 1)
	awaitOnBus(t, s, "abc")
	Equal(t, "operations", republishes(t, s), 1)
}

func TestWhatAnOlderReleaseHasForwardedInBetweenIsPublishedAgainToo(t *testing.T) {
	t.Parallel()
	s := servicetest.New(t).Start(sender)
	sendEach(t, s, "a", "b", "c")
	s.Start(sender).Stop() // a start checks at once
	Exec(t, s.DB, `DELETE FROM outbox_batches WHERE last = 2`)
	cutBus(t, s, 1)
	awaitOnBus(t, s.Start(sender), "abc")
}

func TestAnotherSendersMessagesDoNotHideALoss(t *testing.T) {
	t.Parallel()
	s := servicetest.New(t).Start(sender)
	sendEach(t, s, "a", "b", "c")
	s.Stop()
	cutBus(t, s, 1)
	other := s.Beside().Start(sender)
	sendEach(t, other, "x", "y", "z")
	awaitOnBus(t, s.Start(sender), "axyzbc")
}

func TestWhatIsRemovedOnPurposeIsNotPublishedAgain(t *testing.T) {
	t.Parallel()
	s := servicetest.New(t).Start(sender)
	sendEach(t, s, "a", "b", "c")
	Check(t, s.Bus.Prune(t.Context(), "a", 1))
	Check(t, s.Bus.Erase(t.Context(), "a", []int64{3}))
	awaitOnBus(t, s.Start(sender), "b") // a start checks at once
	Equal(t, "operations", republishes(t, s), 0)
}

func TestAPruneLeavesWhatAGroupHasYetToReadAndALaterLossIsStillMended(t *testing.T) {
	t.Parallel()
	s := servicetest.New(t).Start(sender)
	sendEach(t, s, "a", "b", "c")
	Exec(t, s.BusDB(), `INSERT INTO bus_offsets VALUES ('slow', 'a', 1)`)
	servicetest.Job[retention.Pruned](s, "/admin/prune", retention.Prune{OlderThan: 1000, Request: servicetest.Why})
	left := Must(postgres.Select[string](t.Context(), s.DB, `SELECT subject FROM outbox ORDER BY number`))(t)
	Equal(t, "left in the outbox", left, []string{"b", "c"})

	cutBus(t, s, 0)
	awaitOnBus(t, s, "bc")
}
