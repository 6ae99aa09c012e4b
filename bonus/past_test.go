package bonus_test

import (
	"net/http"
	"net/url"
	"testing"
	"time"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/events"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/servicetest"
	"example.com/bonuslab/shared/web"
)

func TestAnAccountCanBeSeenAsItWas(t *testing.T) {
	s := start(t, bonus.Options{SpendToken: "shop"})
	user := events.NewID()
	s.Deliver(topic, registered("1", user))
	s.Advance(72 * time.Hour)
	spend(s, user, "k", "20")
	stream := servicetest.Get[web.Page[bonus.AccountEvent]](s, "/accounts/"+user+"/events").Items
	granted, spent := stream[0].At, stream[1].At
	inAthens := spent.In(time.FixedZone("", 2*60*60))

	for at, says := range map[string]string{
		granted.Add(-time.Microsecond).Format(time.RFC3339Nano): "no account yet",
		granted.Format(time.RFC3339Nano):                        `"balance":50,"version":1`,
		spent.Add(-time.Microsecond).Format(time.RFC3339Nano):   `"balance":50,"version":1`,
		spent.Format(time.RFC3339Nano):                          `"balance":30,"version":2`,
		granted.AddDate(0, 0, 2).Format(time.DateOnly):          `"balance":50`,

		inAthens.Add(-time.Second).Format(time.RFC3339):                                 `"balance":50`, // with a bare plus
		url.QueryEscape(inAthens.Add(time.Second).Format(" 2006-01-02 15:04:05 -0700")): `"balance":30`,
		inAthens.Add(-time.Second).Format("2006-01-02+15:04:05+-0700"):                  `"balance":50`,

		"1d":         `"balance":50`, // by the service's clock
		"05/01/2026": "put the year first",
		"":           "cannot tell which time",
	} {
		_, answer := s.Do(http.MethodGet, "/accounts/"+user+"?at="+at, "", "Authorization: Bearer shop")
		Contains(t, at+" gives "+answer, says)
	}

	status, _ := s.Do(http.MethodGet, "/accounts/"+user+"?at=2h", "")
	Equal(t, "without a token", status, http.StatusUnauthorized)
}

func TestALongAccountIsRightThroughItsSnapshotAndAnUnknownEventStopsASpend(t *testing.T) {
	s := start(t, bonus.Options{})
	user := events.NewID()
	Exec(t, s.DB, `
		INSERT INTO account_events (user_id, version, type, amount)
		SELECT '`+user+`', generate_series(1, 100), 'granted', 1`)
	rebuild(s)
	spend(s, user, "1", "60")
	Exec(t, s.DB, `
		UPDATE balances SET balance = 900;
		UPDATE eventstore_snapshots SET state = replace(state, ':100,', ':900,')`)
	Equal(t, "edited snapshots", Number(t, s.DB, `SELECT count(*) FROM eventstore_snapshots WHERE state ~ ':900,'`), 1)
	_, answer := spend(s, user, "2", "41")
	Contains(t, answer, "the balance is 40")

	Exec(t, s.DB, `
		ALTER TABLE account_events DROP CONSTRAINT account_events_type_check;
		INSERT INTO account_events (user_id, version, type, amount) VALUES ('`+user+`', 102, 'frozen', 1)`)
	status, _ := spend(s, user, "3", "1")
	Equal(t, "the spend", status, http.StatusInternalServerError)
	Contains(t, s.Log(), "unknown type of event", "frozen")
}

func TestARepairDropsASnapshotThatLacksAnEvent(t *testing.T) {
	s := start(t, bonus.Options{})
	user := events.NewID()
	insert := `INSERT INTO account_events (user_id, version, type, amount, cause_type) SELECT '` + user + `', `
	Exec(t, s.DB, insert+`generate_series(2, 31), 'granted', 10, 'user.registered'`)
	rebuild(s)
	spend(s, user, "1", "1")
	Exec(t, s.DB, insert+`1, 'spent', 5, NULL; UPDATE balances SET balance = balance - 5`)

	repaired := audit(s, true)
	Equal(t, "mismatched", repaired.Mismatched, 1)
	Equal(t, "one grant, less two spends", repaired.TotalBalance, 4)
	_, answer := spend(s, user, "2", "5")
	Contains(t, answer, "the balance is 4,")
}
