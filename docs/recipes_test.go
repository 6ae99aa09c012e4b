// The recipes of new-service.md, as one running service.
package docs

import (
	"context"
	"database/sql"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/clock"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/outbox"
	"example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/retention"
	"example.com/bonuslab/shared/service"
	"example.com/bonuslab/shared/servicetest"
	"example.com/bonuslab/shared/strictjson"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const UserLeftType = "user.left"

type UserLeft struct {
	UserID string `json:"user_id"`
}

func (e UserLeft) Subject() string { return e.UserID }

func UserLeftV1(data []byte) (UserLeft, error) {
	e, err := strictjson.Object[UserLeft](data)
	if err != nil {
		return UserLeft{}, err
	}
	id, err := events.UserID("user_id", e.UserID)
	return UserLeft{UserID: id}, err
}

func UserLeftV2(data []byte) (UserLeft, error) {
	type version2 struct {
		Member string `json:"member"`
	}
	e, err := strictjson.Object[version2](data)
	if err != nil {
		return UserLeft{}, err
	}
	id, err := events.UserID("member", e.Member)
	return UserLeft{UserID: id}, err
}

func announceLeaving(ctx context.Context, tx *sql.Tx, user string) error {
	return outbox.Send(ctx, tx, outbox.Message{
		Source:  "/registration",
		Type:    UserLeftType,
		Version: 1,
		Data:    UserLeft{UserID: user},
	})
}

type TrialBegan = UserLeft // the same data will do

func onTrialBegan(ctx context.Context, tx *sql.Tx, m ledger.Message[TrialBegan]) (bool, error) {
	return true, outbox.Publish(ctx, tx, m, "end", outbox.Message{
		Source:  "/registration",
		Type:    UserLeftType,
		Version: 1,
		Data:    UserLeft{UserID: m.Data.UserID},
		At:      clock.Now(ctx).AddDate(0, 0, 30),
	})
}

func TestATrialEndsAfter30Days(t *testing.T) {
	trial := farewellV1
	trial.Type = "trial.began"
	trial.Effect = ledger.Handle(onTrialBegan)
	s := servicetest.New(t).Start(service.Definition{Name: "trials", Contracts: []ledger.Consumer{trial}})
	user := TrialBegan{UserID: events.NewID()}
	s.Deliver(trial.Type, servicetest.NewEvent("/registration", trial.Type, 1, user))
	pgtest.Equal(t, "at first", len(s.Sent(UserLeftType)), 0)
	s.Advance(31 * 24 * time.Hour)
	pgtest.Equal(t, "after 31 days", servicetest.Published[UserLeft](s, UserLeftType), []UserLeft{user})
}

type UserBanned = UserLeft // the same data will do

func onUserBanned(ctx context.Context, tx *sql.Tx, m ledger.Message[UserBanned]) (bool, error) {
	first, err := postgres.Changed(ctx, tx, `INSERT INTO banned VALUES ($1) ON CONFLICT DO NOTHING`, m.Data.UserID)
	if err != nil || !first {
		return false, err
	}
	return true, outbox.Publish(ctx, tx, m, "left", outbox.Message{
		Source:  "/registration",
		Type:    UserLeftType,
		Version: 1,
		Data:    UserLeft{UserID: m.Data.UserID},
	})
}

func onUserLeft(ctx context.Context, tx *sql.Tx, m ledger.Message[UserLeft]) (bool, error) {
	return postgres.Changed(ctx, tx, `INSERT INTO gone VALUES ($1) ON CONFLICT DO NOTHING`, m.Data.UserID)
}

var farewellV1 = ledger.Contract[UserLeft]{
	Name:          "farewell@1",
	Owner:         "the farewell team",
	Sources:       []string{"/registration"},
	Type:          UserLeftType,
	Readers:       ledger.Readers[UserLeft]{1: UserLeftV1},
	ResultVersion: 1,
	Effect:        ledger.Handle(onUserLeft),
}

func farewellMail(send func(ctx context.Context, user, key string) error) ledger.Consumer {
	return ledger.Contract[UserLeft]{
		Name:          "farewell-mail@1",
		Owner:         "the farewell team",
		Sources:       []string{"/registration"},
		Type:          UserLeftType,
		Readers:       ledger.Readers[UserLeft]{1: UserLeftV1},
		ResultVersion: 1,
		Effect: ledger.External(ledger.Receiver[UserLeft]{
			Timeout:    10 * time.Second,
			Idempotent: true, // the mailer sends one mail for each key
			Call: func(ctx context.Context, m ledger.Message[UserLeft], key string) error {
				return send(ctx, m.Data.UserID, "farewell:"+key)
			},
		}),
	}
}

func TestTheMailGoesOutUnderOneKey(t *testing.T) {
	left := explore.Event("/registration", UserLeftType, 1, UserLeft{UserID: events.NewID()})
	explore.Test(t, explore.Subject{
		Migrate: ledger.Migrate,
		Ledger: func(p *explore.Process) ledger.Config {
			fake := func(_ context.Context, _, key string) error { return p.Call(key) }
			return ledger.Config{Contracts: []ledger.Consumer{farewellMail(fake)}}
		},
		Messages: []*message.Message{left},
		Rule:     explore.Rule{SQL: `SELECT count(DISTINCT call) FROM explore.calls`, Want: "1"},
		Bounds:   explore.Bounds{Faults: 1},
	})
}

type Options struct {
	MailURL string `help:"Where the mailer listens."`
}

func (o Options) Service() service.Definition {
	return service.Definition{
		Name:      "farewell",
		Contracts: []ledger.Consumer{farewellMail(o.sendMail)},
	}
}

var _ = func() { service.MainWith(Options.Service) }

func (o Options) sendMail(ctx context.Context, _, key string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, o.MailURL+"/"+key, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func eraseUser(ctx context.Context, tx *sql.Tx, user string) (rows int64, err error) {
	return postgres.One[int64](ctx, tx, `DELETE FROM gone WHERE id = $1 RETURNING 1`, user)
}

func farewell(contracts ...ledger.Consumer) service.Definition {
	return service.Definition{
		Name:           "farewell",
		Contracts:      contracts,
		Forget:         eraseUser,
		PersonalTopics: []string{UserLeftType},
	}
}

func withTables(t *testing.T) *servicetest.Service {
	s := servicetest.New(t)
	pgtest.Exec(t, s.DB, `CREATE TABLE gone (id uuid PRIMARY KEY); CREATE TABLE banned (id uuid PRIMARY KEY)`)
	return s
}

func left(user string) string {
	return servicetest.NewEvent("/registration", UserLeftType, 1, UserLeft{UserID: user})
}

func TestANewEventIsPublishedConsumedAndGivenANewVersion(t *testing.T) {
	s := withTables(t).Start(farewell(farewellV1))
	first, second := events.NewID(), events.NewID()
	announce := func(tx *sql.Tx) error { return announceLeaving(t.Context(), tx, first) }
	pgtest.Check(t, postgres.InTx(t.Context(), s.DB, announce))
	pgtest.Eventually(t, "it is consumed", func() bool { return len(s.Decisions("farewell@1", first)) == 1 })

	s.Deliver(UserLeftType, servicetest.Event("/registration", "2", UserLeftType, 2, `{"member":"`+second+`"}`))
	pgtest.Equal(t, "parked", len(s.Parked()), 1)

	farewellV2 := farewellV1
	farewellV2.Name = "farewell@2"
	farewellV2.Readers = ledger.Readers[UserLeft]{1: UserLeftV1, 2: UserLeftV2}
	replayed := s.Start(farewell(farewellV2)).Replay(ledger.Replay{Consumer: "farewell@2", Parked: true})
	pgtest.Equal(t, "the replay", replayed, map[ledger.Decision]int64{ledger.Recorded: 1})
	pgtest.Equal(t, "parked", len(s.Parked()), 0)
	pgtest.Equal(t, "gone", pgtest.Number(t, s.DB, `SELECT count(*) FROM gone`), 2)
}

func TestAHandlerPublishesForAnother(t *testing.T) {
	bans := farewellV1
	bans.Name = "bans@1"
	bans.Type = "user.banned"
	bans.Effect = ledger.Handle(onUserBanned)
	s := withTables(t).Start(farewell(farewellV1, bans))

	user := events.NewID()
	s.Publish(bans.Type, servicetest.NewEvent("/registration", bans.Type, 1, UserBanned{UserID: user}))
	servicetest.Settle(s)
	pgtest.Equal(t, "decisions", s.Decisions("farewell@1", user), []ledger.Decision{ledger.Recorded})
}

func TestAFlagReachesItsContract(t *testing.T) {
	paths := make(chan string, 1)
	mailer := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { paths <- r.URL.Path }))
	defer mailer.Close()
	s := servicetest.New(t).Start(Options{MailURL: mailer.URL}.Service())

	user := events.NewID()
	s.Deliver(UserLeftType, left(user))
	s.Await("the calls are made", func(now ledger.Status) bool { return now.CallsOwed == 0 })
	pgtest.Equal(t, "the call", <-paths, "/farewell:"+user)
}

func TestAServiceThatDeclaresHowToForgetDoes(t *testing.T) {
	s := withTables(t).Start(farewell(farewellV1))
	user := events.NewID()
	s.Deliver(UserLeftType, left(user), left(events.NewID()))

	request := retention.Forget{User: user, Request: servicetest.Why}
	forgotten := servicetest.Job[retention.Forgotten](s, "/admin/forget", request)
	pgtest.Equal(t, "erased", forgotten, retention.Forgotten{User: user, Rows: 2, BusMessages: 1})
	pgtest.Equal(t, "rows left", pgtest.Number(t, s.DB, `SELECT count(*) FROM gone`), 1)
}
