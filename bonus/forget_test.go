package bonus_test

import (
	"database/sql"
	"fmt"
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
			his := s.Mentions("WINTER")
			Equal(t, "his code is found before", len(his) > 0, true)
			Equal(t, "and so is hers", len(s.Mentions("SUMMER")) > 0, true)

			forgotten := Must(forget(t, s, " "+strings.ToUpper(ada)))(t)
			Equal(t, "erased from the bus", forgotten.BusMessages, int64(len(hers)-1))
			Equal(t, "the broken one is doubtful", len(forgotten.Doubtful), 1)

			forgotten = Must(forget(t, s, ada, forgotten.Doubtful...))(t)
			Equal(t, "with that one", forgotten, retention.Forgotten{User: ada, Rows: 1, BusMessages: 1})
			Equal(t, "her code", s.Mentions("SUMMER"), nil)
			Equal(t, "his code", s.Mentions("WINTER"), his)
			Equal(t, "a second run", Must(forget(t, s, ada))(t), retention.Forgotten{User: ada})

			for _, consumer := range []string{welcome, "members@2"} {
				replayed := Must(tryReplay(t, s, ledger.Replay{Consumer: consumer, All: true}))(t)
				Equal(t, "a replay", replayed.Gone, []string{"forget has erased the messages about 1 user"})
			}
			s.Rewind()
			s.Deliver(topic, hers[0], hers[2], hers[3], referred("late", ada, "SUMMER"))

			Equal(t, "her code, after late messages", s.Mentions("SUMMER"), nil)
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
	his := s.Mentions("WINTER")

	Equal(t, "doubtful", Must(forget(t, s, ada))(t).Doubtful, []int64{s.Parked()[0].Number})
	Equal(t, "his code", s.Mentions("WINTER"), his)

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
	Equal(t, "her code", s.Mentions("SUMMER"), nil)
	Equal(t, "digests", Number(t, s.DB, `SELECT count(*) FROM ledger_pruned`), 0)

	s.Deliver(topic, referred("1", user, "OTHER"))
	Equal(t, "the same id is not compared", s.Decisions(welcome, user), decisions{ledger.Suppressed})
}

func TestAServiceThatStartsLaterReadsTheEventAndPaysNothing(t *testing.T) {
	t.Parallel()
	ada := events.NewID()
	s := servicetest.New(t)
	s.Publish(events.UserForgottenType,
		servicetest.NewEvent(events.RegistrationSource, events.UserForgottenType, 1, events.UserForgotten{UserID: ada}))
	s.Start(with(consumers(welcome, "members@2"))).Deliver(topic)
	Equal(t, "its evidence", s.Decisions("forget@1", ada), decisions{ledger.Recorded})

	s.Deliver(topic, referred("late", ada, "SUMMER"))
	Equal(t, "her code", s.Mentions("SUMMER"), nil)
	Equal(t, "accounts", Number(t, s.DB, `SELECT count(*) FROM balances`), 0)
}

func TestOnlyRegistrationCanHaveAUserForgotten(t *testing.T) {
	s := start(t, consumers("members@2"))
	ada := events.NewID()
	s.Deliver(topic, referred("1", ada, "SUMMER"))
	s.Deliver(events.UserForgottenType,
		servicetest.NewEvent("/stranger", events.UserForgottenType, 1, events.UserForgotten{UserID: ada}))
	Equal(t, "it is parked as", s.Parked()[0].Decision, ledger.EnvelopeRejected)
	Equal(t, "members", Number(t, s.DB, `SELECT count(*) FROM members_v2`), 1)
}

func TestAForgottenUsersAccountStillGetsWhatItIsOwed(t *testing.T) {
	s := start(t, consumers(welcome, "keyed-grant@1"))
	ada := events.NewID()
	s.Deliver(topic, registered("1", ada))
	s.Forget(ada)
	s.Deliver(commands,
		servicetest.NewEvent(events.RegistrationSource, commands, 2, events.KeyedGrant{UserID: ada, Amount: 5, Key: "k"}))
	Equal(t, "her balance", balancesOf(s, ada), []int64{55})
}

func TestTheCommandAloneTakesNothingFromAGroupThatHasYetToRead(t *testing.T) {
	s := start(t, bonus.Options{})
	ada := events.NewID()
	s.Deliver(topic, referred("1", ada, "SUMMER"), referred("2", ada, "SUMMER"))
	Exec(t, s.BusDB(), `INSERT INTO bus_offsets (topic, consumer_group, acked) VALUES ('`+topic+`', 'slow', 1)`)

	forgotten := Must(forget(t, s, ada))(t)
	Equal(t, "by the command", forgotten, retention.Forgotten{User: ada, Rows: 3, BusMessages: 1, Unread: 1})
	Equal(t, "her code", s.Mentions("SUMMER"), []string{"bus_messages"})
	s.Forget(ada)
	Equal(t, "after the event", s.Mentions("SUMMER"), nil)
}

func TestForgetReadsFewRowsAmongManyUsers(t *testing.T) {
	const users = 3000
	options := bonus.Options{Batch: true}
	s := start(t, options)
	ada := events.NewID()
	all := []string{referred("ada", ada, "SUMMER")}
	for len(all) < users {
		user := events.UserRegistered{UserID: events.NewID()}
		e := Must(events.New(events.RegistrationSource, topic, 2, user))(t)
		all = append(all, string(Must(e.Marshal())(t)))
	}
	s.Deliver(topic, all...)

	busDB := s.BusDB()
	rowsRead := func() (sum int64) { // a session reports its counts at the latest when it ends
		s.Stop()
		for _, db := range []*sql.DB{s.DB, busDB} {
			db.SetMaxIdleConns(0)
			Exec(t, db, `ANALYZE`)
			Exec(t, db, `SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity
				WHERE datname = current_database() AND pid <> pg_backend_pid()`)
			sum += Number(t, db, `
				SELECT sum(seq_tup_read + coalesce(idx_tup_fetch, 0))
				FROM pg_stat_user_tables JOIN pg_class ON oid = relid WHERE reltuples > 1000`)
		}
		return sum
	}
	before := rowsRead()
	s.Start(with(options)).Forget(ada)
	read := rowsRead() - before
	Equal(t, fmt.Sprint(read, " rows read are far fewer than the users"), read > 0 && read < users/10, true)
	Equal(t, "her code", s.Mentions("SUMMER"), nil)
}
