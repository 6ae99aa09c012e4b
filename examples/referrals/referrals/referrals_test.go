package referrals

import (
	"context"
	"database/sql"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/servicetest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const (
	ada = "00000000-0000-4000-8000-00000000000a" // the referrer
	bob = "00000000-0000-4000-8000-00000000000b"
	cat = "00000000-0000-4000-8000-00000000000c"
)

func registered(user, code string) *message.Message {
	data := events.UserRegistered{UserID: user, ReferralCode: &code}
	return explore.Event(events.RegistrationSource, events.UserRegisteredType, 2, data)
}

func spent(user string) *message.Message {
	data := events.BonusSpent{UserID: user, Amount: 10, Version: 2}
	return explore.Event(events.BonusSource, events.BonusSpentType, 1, data)
}

func TestARewardWaitsForAllThreeFacts(t *testing.T) {
	s := servicetest.New(t).Start(Service)
	s.CheckRoutes()
	s.Deliver(events.BonusSpentType, string(spent(bob).Payload))
	s.Deliver(events.UserRegisteredType, string(registered(bob, ada).Payload))
	pgtest.Equal(t, "grants so far", len(s.Sent(events.BonusGrantType)), 0)

	s.Deliver(events.UserRegisteredType, string(registered(ada, "").Payload))
	pgtest.Equal(t, "grants", servicetest.Published[events.KeyedGrant](s, events.BonusGrantType),
		[]events.KeyedGrant{{UserID: ada, Amount: 25, Key: "referral:" + ada + ":1"}})
	pgtest.Equal(t, "the referrer", servicetest.Get[User](s, "/users/"+ada), User{ada, 1})
}

// explored starts from some rows of users, and wants exactly these slots paid in every schedule.
func explored(t *testing.T, rows, slots string, messages ...*message.Message) {
	explore.Test(t, explore.Subject{
		Migrate: func(ctx context.Context, db *sql.DB) error {
			if err := Service.Migrate(ctx, db); err != nil {
				return err
			}
			const insert = `INSERT INTO users (user_id, registered, referrer, has_spent, rewards) `
			return postgres.Exec(ctx, db, insert+rows)
		},
		Ledger:   explore.Contracts(Service.Contracts...),
		Messages: messages,
		Rule:     explore.Rule{SQL: `SELECT right(data::json->>'key', 1) FROM explore.published ORDER BY 1`, Want: slots},
		Bounds: explore.Bounds{
			Faults:  2,
			Without: []explore.Fault{explore.Error, explore.LostReply},
			Time:    5 * time.Minute,
		},
	})
}

func TestAFriendsRegistrationAndSpendMayRace(t *testing.T) {
	explored(t, `VALUES ('`+ada+`', true, NULL, false, 0)`, "1", registered(bob, ada), spent(bob))
}

func TestTheReferrersRegistrationAndASpendMayRace(t *testing.T) {
	explored(t, `VALUES ('`+bob+`', true, '`+ada+`', false, 0)`, "1", registered(ada, ""), spent(bob))
}

func TestTwoFriendsRaceForTheLastSlot(t *testing.T) {
	explored(t, `
		SELECT gen_random_uuid(), true, '`+ada+`'::uuid, true, 0 FROM generate_series(1, 4)
		UNION ALL VALUES
			('`+ada+`'::uuid, true, NULL::uuid, false, 4),
			('`+bob+`', true, '`+ada+`', false, 0),
			('`+cat+`', true, '`+ada+`', false, 0)`,
		"5", spent(bob), spent(cat))
}
