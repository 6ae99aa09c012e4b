package bonus_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/retention"
	"example.com/bonuslab/shared/servicetest"
	"example.com/bonuslab/shared/web"
)

func forget(t *testing.T, s *servicetest.Service, user string, items ...int64) (retention.Forgotten, error) {
	request := retention.Forget{User: user, Items: items, Request: servicetest.Why}
	return web.RunJob[retention.Forgotten](t.Context(), s.Client, "/admin/forget", request, nil)
}

func referred(id, user, code string) string {
	return event(id, 2, `{"user_id":"`+user+`","referral_code":"`+code+`"}`)
}

// mentions counts the rows that hold a text, as it is or in hex, in every table of the service and of the bus.
func mentions(t *testing.T, s *servicetest.Service, text string) int64 {
	query := `
		SELECT coalesce(sum((xpath('//n/text()', query_to_xml(format(
			'SELECT count(*) AS n FROM %I r WHERE strpos(r::text, %L) + strpos(r::text, encode(%2$L, ''hex'')) > 0',
			relname, '` + text + `'
		), false, true, '')))[1]::text::int), 0) FROM pg_stat_user_tables`
	return Number(t, s.DB, query) + Number(t, s.BusDB(), query)
}

func TestNothingBringsAForgottenUserBack(t *testing.T) {
	t.Parallel()
	for name, batch := range map[string]bool{"plain handlers": false, "batch twins": true} {
		t.Run(name, func(t *testing.T) {
			s := start(t, bonus.Options{Batch: batch, Consumers: []string{welcome, "members@1", "members@2"}})
			ada, bob := events.NewID(), events.NewID()
			hers := []string{
				referred("1", ada, "SUMMER"),
				referred("a new id", strings.ToUpper(ada), "SUMMER"),
				referred("1", ada, "SUMMER-2"),
				version3("version 3", ada),
				"broken " + ada + " SUMMER",
			}
			s.Deliver(topic, append(hers, referred("2", bob, "WINTER"))...)
			his := mentions(t, s, "WINTER")
			Equal(t, "his code is found before", his > 0, true)
			Equal(t, "hers is found more often", mentions(t, s, "SUMMER") > his, true)

			forgotten := Must(forget(t, s, " "+strings.ToUpper(ada)))(t)
			Equal(t, "erased from the bus", forgotten.BusMessages, int64(len(hers)-1))
			Equal(t, "the broken one is doubtful", len(forgotten.Doubtful), 1)

			forgotten = Must(forget(t, s, ada, forgotten.Doubtful...))(t)
			Equal(t, "with that one", forgotten, retention.Forgotten{User: ada, Rows: 1, BusMessages: 1})
			Equal(t, "her code", mentions(t, s, "SUMMER"), 0)
			Equal(t, "his code", mentions(t, s, "WINTER"), his)
			Equal(t, "a second run", Must(forget(t, s, ada))(t), retention.Forgotten{User: ada})

			for _, consumer := range []string{welcome, "members@2"} {
				replayed := Must(tryReplay(t, s, ledger.Replay{Consumer: consumer, All: true}))(t)
				Equal(t, "a replay", replayed.Gone, []string{"forget has erased the messages about 1 user"})
			}
			s.Rewind()
			s.Deliver(topic, hers[0], hers[2], hers[3], referred("late", ada, "SUMMER"))
			Exec(t, s.BusDB(), `DELETE FROM bus_messages WHERE position > 6`) // the late ones are their sender's

			Equal(t, "her code, after late messages", mentions(t, s, "SUMMER"), 0)
			members := Number(t, s.DB, `SELECT (SELECT count(*) FROM members_v1) + count(*) FROM members_v2`)
			Equal(t, "members", members, 2)
			Equal(t, "balances", balancesOf(s, ada, bob), []int64{50, 50})
			Equal(t, "parked", len(s.Parked()), 0)
		})
	}
}

func TestForgetKeepsAnUnreadableMessageThatOnlyMentionsTheUser(t *testing.T) {
	s := start(t, bonus.Options{})
	ada, bob := events.NewID(), events.NewID()
	s.Deliver(topic, registered("1", ada), "broken "+bob+" WINTER, referred by "+ada, "broken too")
	his := mentions(t, s, "WINTER")

	Equal(t, "doubtful", Must(forget(t, s, ada))(t).Doubtful, []int64{s.Parked()[0].Number})
	Equal(t, "his code", mentions(t, s, "WINTER"), his)

	unrelated := s.Parked()[3].Number
	_, err := forget(t, s, ada, unrelated)
	Refused(t, err, "is not one of this user's doubtful items")
}

func TestForgettingAnUnknownUserChangesNothing(t *testing.T) {
	s := start(t, bonus.Options{})
	for user, cause := range map[string]string{events.NewID(): "no user", "ada": "must be a UUID", "": "user"} {
		_, err := forget(t, s, user)
		Refused(t, err, cause)
	}
	Equal(t, "forgotten users", Number(t, s.DB, `SELECT count(*) FROM ledger_forgotten`), 0)
	Equal(t, "operations", Number(t, s.DB, `SELECT count(*) FROM ledger_operations`), 0)
}

func TestForgetAfterAPruneRemovesTheDigestToo(t *testing.T) {
	s := start(t, consumers(welcome, "members@2"))
	user := events.NewID()
	s.Deliver(topic, referred("1", user, "SUMMER"))
	prune(s, everything)

	Must(forget(t, s, user))(t)
	Equal(t, "her code", mentions(t, s, "SUMMER"), 0)
	Equal(t, "digests", Number(t, s.DB, `SELECT count(*) FROM ledger_pruned`), 0)

	s.Deliver(topic, referred("1", user, "OTHER"))
	Equal(t, "the same id is not compared", s.Decisions(welcome, user), decisions{ledger.Suppressed})
}

func TestForgetWaitsForAnOwedCall(t *testing.T) {
	r := newReceiver(t, slices.Repeat([]int{http.StatusServiceUnavailable}, 1000)...)
	user := events.NewID()
	s := start(t, bonus.Options{NoticeURL: r.URL, NoticeIdempotent: true})
	s.Deliver(topic, referred("1", user, "SUMMER"))
	before := mentions(t, s, "SUMMER")

	_, err := forget(t, s, user)
	Refused(t, err, notice+" still owes an external call")
	Equal(t, "her code", mentions(t, s, "SUMMER"), before)
}
