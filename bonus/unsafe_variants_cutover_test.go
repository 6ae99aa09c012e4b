package bonus_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/operation"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/servicetest"
	"example.com/bonuslab/shared/variant"
	"example.com/bonuslab/shared/web"
)

func running(v variant.Variant) bonus.CutoverOptions {
	return bonus.CutoverOptions{Options: bonus.Options{Variant: v, Sources: withSupport}}
}

func movingFrom(v variant.Variant) bonus.CutoverOptions {
	return bonus.CutoverOptions{Options: bonus.Options{Sources: withSupport}, From: v}
}

func startMovable(t *testing.T, options bonus.CutoverOptions) *servicetest.Service {
	t.Parallel()
	return servicetest.New(t).Start(options.Service())
}

func fromEitherVariant(t *testing.T, story func(*testing.T, *servicetest.Service, variant.Variant)) {
	t.Parallel()
	for _, from := range []variant.Variant{variant.Command, variant.CommandDedup} {
		t.Run(string(from), func(t *testing.T) { story(t, startMovable(t, running(from)), from) })
	}
}

func welcomeCommand(user string) string { return command("welcome-"+user, user, 50) }

func goodwill(id, user string, amount int) string {
	return servicetest.Event(support, id, commands, 1, fmt.Sprintf(`{"user_id":%q,"amount":%d}`, user, amount))
}

func announcements(users ...string) (all []string) {
	for _, user := range users {
		all = append(all, event("announced-"+user, 2, `{"user_id":"`+user+`","announced":true}`))
	}
	return all
}

func cutOver(s *servicetest.Service, dryRun bool) bonus.CutoverResult {
	request := bonus.Cutover{Request: servicetest.Why, DryRun: dryRun}
	return servicetest.Job[bonus.CutoverResult](s, "/admin/cutover", request)
}

// tryCutOver runs a cutover that may fail.
func tryCutOver(t *testing.T, s *servicetest.Service) error {
	request := bonus.Cutover{Request: servicetest.Why}
	_, err := web.RunJob[bonus.CutoverResult](t.Context(), s.Client, "/admin/cutover", request, nil)
	return err
}

func operationKinds(t *testing.T, s *servicetest.Service) (kinds []string) {
	operations := Must(web.All[ledger.PastOperation](t.Context(), s.Client, "/admin/operations", url.Values{}))(t)
	for _, op := range operations {
		kinds = append(kinds, op.Kind)
	}
	return kinds
}

// refusedStart tries a start that must fail, and returns why it did. The service then runs with the other options.
func refusedStart(s *servicetest.Service, refused, other bonus.CutoverOptions) error {
	err := s.TryStart(refused.Service())
	s.Start(other.Service())
	return err
}

func TestAfterACutoverEveryoneHasHadTheWelcomeBonusAndNothingRepaysIt(t *testing.T) {
	fromEitherVariant(t, func(t *testing.T, s *servicetest.Service, from variant.Variant) {
		id := events.NewID
		paid, spent, twice, onlyGoodwill, parked, lost, during := id(), id(), id(), id(), id(), id(), id()
		everyone := []string{paid, spent, twice, onlyGoodwill, parked, lost, during}
		history := []string{
			welcomeCommand(paid),
			goodwill("ticket-1", paid, 7),
			welcomeCommand(spent),
			welcomeCommand(twice),
			command("a retry under a new id", twice, 50),
			goodwill("ticket-2", onlyGoodwill, 50),
		}
		s.Deliver(commands, history...)
		unsound := strings.Replace(command("unsound", parked, 0), `"data"`, `"subject":"`+parked+`","data"`, 1)
		s.Deliver(commands, unsound)
		status, _ := spend(s, spent, "all of it", "50")
		Equal(t, "the spend", status, 200)
		Equal(t, "a dry run before step 1", cutOver(s, true),
			bonus.CutoverResult{Paid: 2, Unpaid: 2, PaidTwice: 1, DryRun: true})

		s.Start(movingFrom(from).Service())
		s.Deliver(commands, append(history, welcomeCommand(during))...)
		Equal(t, "step 2", cutOver(s, false), bonus.CutoverResult{Paid: 3, Unpaid: 2, PaidTwice: 1})
		s.Deliver(topic, announcements(everyone...)...)
		s.Start(running(variant.Event).Service())
		want := []int64{57, 0, 100, 100, 50, 50, 50}
		Equal(t, "after step 5", balancesOf(s, everyone...), want)

		s.Deliver(commands, welcomeCommand(lost), command("late, under a new id", paid, 50))
		Equal(t, "the late command", s.Decisions(oldCommands, lost), decisions{ledger.AlreadyPresent})

		s.Deliver(commands, history...)
		s.Deliver(topic, announcements(everyone...)...)
		for _, contract := range []string{oldCommands, welcome} {
			replayed := s.Replay(ledger.Replay{Consumer: contract, All: true})
			Equal(t, "effects of a replay into "+contract, replayed[ledger.Recorded], 0)
		}
		s.Rewind()
		s.Deliver(commands, goodwill("ticket-3", during, 5))
		want[6] += 5

		Equal(t, "after late commands, a resend, replays, a rewind and new goodwill", balancesOf(s, everyone...), want)
		Equal(t, "parked, the unsound command", len(s.Parked()), 1)
		Equal(t, "operations", operationKinds(t, s), []string{"cutover", "replay", "replay", "rewind"})
		found := audit(s, false)
		Equal(t, "over-granted", found.OverGranted, 0)
		Equal(t, "suspect for having had two commands", found.Suspect, 3)
	})
}

func TestACutoverLeavesAnOldDoubleGrantToTheAudit(t *testing.T) {
	s := startMovable(t, running(variant.Command))
	user := events.NewID()
	s.Deliver(commands, welcomeCommand(user), welcomeCommand(user))

	s.Start(movingFrom(variant.Command).Service())
	Equal(t, "step 2", cutOver(s, false), bonus.CutoverResult{PaidTwice: 1})
	Equal(t, "the balance", balance(s, user), 100)

	Equal(t, "repaired", audit(s, true).Repaired, 1)
	Equal(t, "step 2 again", cutOver(s, false), bonus.CutoverResult{Paid: 1})
	s.Deliver(topic, announcements(user)...)
	Equal(t, "the balance", balance(s, user), 50)
}

func TestEventsWaitOnTheBusUntilTheCutoverInEveryReplica(t *testing.T) {
	s := startMovable(t, running(variant.Command))
	old, other := events.NewID(), events.NewID()
	s.Deliver(commands, welcomeCommand(old))
	Refused(t, tryCutOver(t, s), "first run bonus serve --variant event --from")

	s.Publish(topic, announcements(old)...)
	replica := s.Replica().Start(movingFrom(variant.Command).Service())
	s.Start(movingFrom(variant.Command).Service())
	cutOver(s, true)
	s.Publish(commands, welcomeCommand(other))
	Eventually(t, "a command is read", func() bool { return len(s.Decisions(oldCommands, other)) == 1 })
	Equal(t, "warnings", servicetest.Get[ledger.Overview](s, "/admin/status").Warnings,
		[]string{"messages of user.registered wait on the bus until bonus cutover has run"})
	Equal(t, "operations", operationKinds(t, s), nil)

	cutOver(s, false)
	s.Stop()
	replica.Await("the other replica has read the event", func(status ledger.Status) bool { return status.Backlog == 0 })
	Equal(t, "the event", replica.Decisions(welcome, old), decisions{ledger.AlreadyPresent})
}

func TestBonusCanTurnBackUntilTheCutover(t *testing.T) {
	s := startMovable(t, movingFrom(variant.CommandDedup))
	a, b := events.NewID(), events.NewID()
	s.Deliver(commands, welcomeCommand(a))
	s.Start(running(variant.CommandDedup).Service())
	s.Deliver(commands, welcomeCommand(a), welcomeCommand(b))

	moving := movingFrom(variant.CommandDedup)
	Refused(t, refusedStart(s, movingFrom(variant.Command), moving), "pass --from command-dedup")
	cutOver(s, false)
	Refused(t, refusedStart(s, running(variant.CommandDedup), moving), "belongs to the variant event")
	Refused(t, refusedStart(s, movingFrom(variant.Command), moving), "has moved from the variant command-dedup")

	s.Deliver(topic, announcements(a, b)...)
	Equal(t, "balances", balancesOf(s, a, b), []int64{50, 50})
}

func TestADatabaseThatNeverHadCommandsRefusesFrom(t *testing.T) {
	s := startMovable(t, bonus.CutoverOptions{})
	var plain bonus.CutoverOptions
	Refused(t, refusedStart(s, movingFrom(variant.Command), plain), "leave out --from")
	Refused(t, refusedStart(s, movingFrom(variant.EventNaive), plain), "--from names the command variant")
}

func TestTheFirstStartWithoutFromIsRefusedUntilUsersAreAnnounced(t *testing.T) {
	t.Parallel()
	for name, announce := range map[string]func(t *testing.T, s *servicetest.Service, a, b string){
		"while bonus is down": func(_ *testing.T, s *servicetest.Service, a, b string) {
			s.Stop()
			s.Publish(topic, announcements(a, b)...)
		},
		// The others were forgotten.
		"only one who was never paid": func(t *testing.T, s *servicetest.Service, _, _ string) {
			op := Must(servicetest.Why.Begin("announce", "all users"))(t)
			msg := message.NewMessage("", []byte(announcements(events.NewID())[0]))
			msg.Metadata.Set(operation.MetadataKey, Must(op.Metadata())(t))
			Check(t, s.Bus.Publish(topic, msg))
			s.Await("it is read", func(status ledger.Status) bool { return status.Backlog == 0 })
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := startMovable(t, running(variant.Command))
			a, b := events.NewID(), events.NewID()
			s.Deliver(commands, welcomeCommand(a), welcomeCommand(b))
			moving := movingFrom(variant.Command)
			moved := running(variant.Event)
			Refused(t, refusedStart(s, moved, moving), "--from command until the cutover is done")

			cutOver(s, false)
			s.Stop()
			s.Publish(topic, registered("a new user's event is no announcement", events.NewID()))
			Refused(t, refusedStart(s, moved, moving), "no user has been announced")

			announce(t, s, a, b)
			s.Start(moved.Service())
		})
	}
}

// A replica of a command variant looks at the variant only when it starts.
func TestAnOldReplicaThatRunsOnIsFenced(t *testing.T) {
	fromEitherVariant(t, func(t *testing.T, old *servicetest.Service, from variant.Variant) {
		paid, announced, late := events.NewID(), events.NewID(), events.NewID()
		old.Deliver(commands, welcomeCommand(paid))
		s := old.Replica().Start(movingFrom(from).Service())
		cutOver(s, false)
		s.Deliver(topic, announcements(announced)...)
		s.Stop()

		old.Deliver(commands,
			command("again", paid, 50),
			welcomeCommand(announced),
			welcomeCommand(late),
			goodwill("1", paid, 7),
			goodwill("1", paid, 7),
		)
		Contains(t, old.Parked()[0].Reason, "replay --consumer grant-command@1 --parked")
		old.Stop()

		s.Start(movingFrom(from).Service())
		s.Deliver(topic, announcements(paid, late)...)
		s.Replay(ledger.Replay{Consumer: oldCommands, Parked: true})
		Equal(t, "balances", balancesOf(s, paid, announced, late), []int64{57, 50, 50})
		Equal(t, "parked", len(s.Parked()), 0)
	})
}

func TestACutoverWaitsForAGrantThatIsUnderWay(t *testing.T) {
	s := startMovable(t, movingFrom(variant.Command))
	user := events.NewID()
	oldReplica := Must(s.DB.BeginTx(t.Context(), nil))(t)
	Must(bonus.GrantAsTold(t.Context(), oldReplica, bonus.Command{
		Type:   commands,
		Source: events.RegistrationSource,
		ID:     "1",
		Data:   events.BonusGrant{UserID: user, Amount: 50},
	}))(t)

	done := make(chan error, 1)
	go func() { done <- tryCutOver(t, s) }()
	const waiters = `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'relation'`
	Eventually(t, "the cutover waits, or has ended", func() bool {
		return len(done) > 0 || Number(t, s.DB, waiters) > 0
	})
	Check(t, oldReplica.Commit())
	Check(t, <-done)

	s.Deliver(topic, announcements(user)...)
	Equal(t, "the balance", balance(s, user), 50)
}

func TestAKeyedGrantThatAnOldReplicaParkedIsReplayed(t *testing.T) {
	s := startMovable(t, running(variant.CommandDedup))
	user := events.NewID()
	s.Deliver(commands, keyed("1", user, 20, "goodwill:ticket-812"))

	moving := movingFrom(variant.CommandDedup)
	moving.Options.Consumers = []string{welcome, keyedGrants}
	s.Start(moving.Service())
	Equal(t, "the replay", s.Replay(ledger.Replay{Consumer: keyedGrants, Parked: true}), counts{ledger.Recorded: 1})
	Equal(t, "parked", len(s.Parked()), 0)
	Equal(t, "it is no welcome bonus", cutOver(s, false), bonus.CutoverResult{Unpaid: 1})
}
