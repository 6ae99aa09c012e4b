// The recipes of new-service.md, as one running service.
package docs

import (
	"context"
	"database/sql"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/outbox"
	"example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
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
	if err == nil {
		e.UserID, err = events.UserID("user_id", e.UserID)
	}
	return e, err
}

func UserLeftV2(data []byte) (e UserLeft, err error) {
	v2, err := strictjson.Object[struct {
		Member string `json:"member"`
	}](data)
	if err == nil {
		e.UserID, err = events.UserID("member", v2.Member)
	}
	return e, err
}

func announceLeaving(ctx context.Context, tx *sql.Tx, user string) error {
	event, err := events.New("/registration", UserLeftType, 1, UserLeft{user})
	if err != nil {
		return err
	}
	return outbox.Add(ctx, tx, event)
}

type UserBanned = UserLeft // the same data will do

func onUserBanned(ctx context.Context, tx *sql.Tx, m ledger.Message[UserBanned]) (bool, error) {
	first, err := postgres.Changed(ctx, tx, `INSERT INTO banned VALUES ($1) ON CONFLICT DO NOTHING`, m.Data.UserID)
	if err != nil || !first {
		return false, err
	}
	return true, outbox.Publish(ctx, tx, m, "left", outbox.Message{
		Source: "/registration", Type: UserLeftType, Version: 1, Data: UserLeft{m.Data.UserID},
	})
}

func onUserLeft(ctx context.Context, tx *sql.Tx, m ledger.Message[UserLeft]) (bool, error) {
	return postgres.Changed(ctx, tx, `INSERT INTO gone VALUES ($1) ON CONFLICT DO NOTHING`, m.Data.UserID)
}

var farewellV1 = ledger.Contract[UserLeft]{
	Name: "farewell@1", Owner: "the farewell team", Sources: []string{"/registration"}, Type: UserLeftType,
	Readers: ledger.Readers[UserLeft]{1: UserLeftV1}, ResultVersion: 1, Effect: ledger.Handle(onUserLeft),
}

func farewellMail(send func(ctx context.Context, user, key string) error) ledger.Consumer {
	return ledger.Contract[UserLeft]{
		Name: "farewell-mail@1", Owner: "the farewell team", Sources: []string{"/registration"}, Type: UserLeftType,
		Readers: ledger.Readers[UserLeft]{1: UserLeftV1}, ResultVersion: 1,
		Effect: ledger.External(ledger.Receiver[UserLeft]{
			Timeout: 10 * time.Second, Idempotent: true, // the mailer sends one mail for each key
			Call: func(ctx context.Context, m ledger.Message[UserLeft], key string) error {
				return send(ctx, m.Data.UserID, "farewell:"+key)
			},
		}),
	}
}

func TestTheMailGoesOutUnderOneKey(t *testing.T) {
	explore.Test(t, explore.Subject{
		Migrate: ledger.Migrate,
		Ledger: func(p *explore.Process) ledger.Config {
			fake := func(_ context.Context, _, key string) error { return p.Call(key) }
			return ledger.Config{Contracts: []ledger.Consumer{farewellMail(fake)}}
		},
		Messages: []*message.Message{explore.Event("/registration", UserLeftType, 1, UserLeft{events.NewID()})},
		Rule:     explore.Rule{SQL: `SELECT count(DISTINCT call) FROM explore.calls`, Want: "1"},
		Bounds:   explore.Bounds{Faults: 1},
	})
}

func farewell(contracts ...ledger.Consumer) service.Definition {
	return service.Definition{Name: "farewell", Contracts: contracts}
}

func TestANewEventIsPublishedConsumedAndGivenANewVersion(t *testing.T) {
	s, first, second := servicetest.New(t), events.NewID(), events.NewID()
	pgtest.Exec(t, s.DB, `CREATE TABLE gone (id uuid PRIMARY KEY)`)
	s.Start(farewell(farewellV1))
	pgtest.Check(t, postgres.InTx(t.Context(), s.DB, func(tx *sql.Tx) error { return announceLeaving(t.Context(), tx, first) }))
	pgtest.Eventually(t, "it is consumed", func() bool { return len(s.Decisions("farewell@1", first)) == 1 })

	s.Deliver(UserLeftType, servicetest.Event("/registration", "2", UserLeftType, 2, `{"member":"`+second+`"}`))
	pgtest.Equal(t, "parked", len(s.Parked()), 1)
	farewellV2 := farewellV1
	farewellV2.Name, farewellV2.Readers = "farewell@2", ledger.Readers[UserLeft]{1: UserLeftV1, 2: UserLeftV2}
	s.Start(farewell(farewellV2))
	pgtest.Equal(t, "the replay", s.Replay(ledger.Replay{Consumer: "farewell@2", Parked: true}), map[ledger.Decision]int64{ledger.Recorded: 1})
	pgtest.Equal(t, "parked, gone", []int64{int64(len(s.Parked())), pgtest.Number(t, s.DB, `SELECT count(*) FROM gone`)}, []int64{0, 2})
}

func TestAHandlerPublishesForAnother(t *testing.T) {
	s, user, bans := servicetest.New(t), events.NewID(), farewellV1
	bans.Name, bans.Type, bans.Effect = "bans@1", "user.banned", ledger.Handle(onUserBanned)
	pgtest.Exec(t, s.DB, `CREATE TABLE gone (id uuid PRIMARY KEY); CREATE TABLE banned (id uuid PRIMARY KEY)`)
	s.Start(farewell(farewellV1, bans)).Publish(bans.Type, servicetest.NewEvent("/registration", bans.Type, 1, UserBanned{user}))
	servicetest.Settle(s)
	pgtest.Equal(t, "decisions", s.Decisions("farewell@1", user), []ledger.Decision{ledger.Recorded})
}

func TestThePageShowsThisCode(t *testing.T) {
	page, code := pgtest.Must(os.ReadFile("new-service.md"))(t), pgtest.Must(os.ReadFile("recipes_test.go"))(t)
	blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllSubmatch(page, -1)
	pgtest.Equal(t, "recipes", len(blocks), 7)
	for _, block := range blocks {
		pgtest.Contains(t, string(code), strings.TrimSpace(string(block[1])))
	}
}
