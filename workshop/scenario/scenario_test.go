package scenario

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/stack"
)

func TestMain(m *testing.M) {
	process.Main(Plugs())
	Main(m)
}

func TestTheTableOnBothBuses(t *testing.T) {
	want := map[string][]int64{ // command, command-dedup, event-naive, event
		"happy-path":          {50, 50, 50, 50},
		"redelivery":          {100, 50, 100, 50},
		"crash-before-commit": {50, 50, 50, 50},
		"crash-before-ack":    {100, 50, 100, 50},
		"forwarder-crash":     {100, 50, 100, 50},
		"zombie-consumer":     {100, 50, 100, 50},
		"lost-and-resent":     {850, 500, 850, 500},
		"resent-with-new-id":  {100, 100, 100, 50},
	}
	for _, nats := range []bool{false, true} {
		got := map[string][]int64{}
		for _, r := range Must(Comparison{Server: Server(t), NATS: nats}.Run(t.Context(), Table()))(t) {
			got[r.Scenario] = append(got[r.Scenario], r.Total)
			Equal(t, "the users of "+r.Scenario, r.Expected, r.Meant)
			Equal(t, "users with a second bonus in "+r.Scenario, r.WrongUsers, (r.Total-r.Meant)/50)
			checkCauses(t, r)
			checkMarks(t, r)
		}
		Equal(t, fmt.Sprint("totals, on NATS: ", nats), got, want)
	}
}

// checkCauses holds what was told against what can have happened, and its grants against the total.
func checkCauses(t *testing.T, r Result) {
	dead := map[string]bool{}
	published := map[string]bool{}
	inHand := map[string]int{}
	var granted int64
	for _, e := range slices.Concat(r.Observed...) {
		where := fmt.Sprintf("%s on %s, at %+v", r.Scenario, r.Label, e)
		if e.Text == "starts" {
			dead[e.From] = false
		}
		Equal(t, "a dead process takes part in "+where, dead[e.From] || dead[e.To], false)
		switch e.Kind {
		case process.Killed:
			dead[e.From] = true
			inHand[e.From] = 0
		case process.Published:
			published[e.Text] = true
		case process.Delivered:
			inHand[e.To]++
			Equal(t, "it was published before "+where, published[e.Text], true)
		case process.Decided:
			inHand[e.From]--
			Equal(t, "it was delivered before "+where, inHand[e.From] >= 0, true)
			granted += 50 * int64(strings.Count(e.Text, "+50, balance "))
		}
	}
	Equal(t, "the grants that "+r.Scenario+" tells of on "+r.Label, granted, r.Total)
}

// checkMarks holds the entries that are marked as the harm to the bonuses that are too many.
func checkMarks(t *testing.T, r Result) {
	var extra int64
	for _, e := range slices.Concat(r.Observed...) {
		if slices.Contains(r.Verdict.Harms, e.Number) {
			extra += e.Granted
		}
	}
	where := r.Scenario + " on " + r.Label
	Equal(t, "the grants that are marked in "+where, extra, r.Total-r.Meant)
	Equal(t, "there is a reason for "+where, len(r.Verdict.Why) > 0, r.Scenario != "happy-path")
}

func TestEachLaneHasOneGuardAtMost(t *testing.T) {
	want := map[string][2]int64{"command": {0, 0}, "command-dedup": {1, 0}, "event-naive": {0, 0}, "event": {0, 1}}
	for _, lane := range Table()[0].Casts() {
		s := Must(stack.New(t.Context(), Server(t), lane.Config))(t)
		Must(Table()[0].Run(t.Context(), s, lane))(t)
		db := Must(s.DB(t.Context(), stack.Bonus))(t)
		got := [2]int64{
			Number(t, db, `SELECT count(*) FROM ledger_receipts`),
			Number(t, db, `SELECT count(*) FROM users_who_received_bonus`),
		}
		Check(t, s.Close())
		Equal(t, lane.Label+": receipts, and rows in the users table", got, want[lane.Label])
	}
}

func TestEachStoryShowsWhatItClaims(t *testing.T) {
	want := map[string][]string{
		"ack-first": {
			"◀ ack\nstops inside its transaction", "starts\nAnn has 0\ntotal 0, wrong users 1, answer wrong",
			"Step 1: Bonus acks Ann's message before it commits",
			"+50, balance 50", "total 50, wrong users 0, answer right",
		},
		"save-then-publish": {
			"◀ commits the user, with no message", "starts\nAnn has 0\ntotal 0, wrong users 1",
			"with a message in the outbox", "total 50, wrong users 0",
		},
		"table-alone": {"+50, balance 50", "+0, balance 50: the handler finds it done", "total 50"},
		"two-real-grants": {
			"◀ +0, balance 50: the handler finds it done\nack\nAnn has 50\ntotal 50, wrong users 1",
			"Step 2: The handler grants Ann nothing",
		},
		"audit-and-repair": {
			"Ann has 20, and Ben has 100", "1 proved to be paid twice, 1 suspected, 1 repaired", "too low",
			"-80 spent, -50 reversed -30]", "total 70, wrong users 1, answer Ann", "paying Ben again",
		},
		"controlled-replay": {
			"[Ann from the bus handled it] [Ann from the bus, again nothing: this id has a receipt]",
			"[Ann resent by an operator nothing:", "[Ann replayed by an operator nothing:",
			"total 50, wrong users 0, answer none",
		},
		"unknown-schema": {
			"1 item parked", "Ann has 50, and Ben has 0", "1 message found done by the handler", "0 items parked", "total 100",
		},
		"new-projection": {
			"(no row)", "refused: members@2 has not had every event", "code SPRING",
			`the referral code "FRIEND", from members@2`, "no referral code, from members@1",
			"total 100, wrong users 0, answer yes",
		},
		"cutover": {
			"2 paid, 1 unpaid, 1 paid twice", "20 no]",
			"4 of 5 users had no event",
			"1 proved to be paid twice, 0 suspected, 0 repaired",
			"50 ✓ paid once, by a command] [Ben",
			"70 ✓ paid once, by an event; keeps the 20] [Cy",
			"100 ✗ paid twice, before the move] [Dee",
			"50 ✓ paid once, by a command] [Eve",
			"50 ✓ paid once, by an event]]",
			"total 320, wrong users 1, answer missed", "Step 1: The same message comes twice",
		},
		"external-effect": {
			"a person must decide", "got 1 call, sent 1 mail", "answer yes",
			"ignores it: the same key]", "got 2 calls, sent 1 mail", "answer no",
		},
		"handler-outage": {"[4 fails", "undone\n+50, balance 50", "total 100, wrong users 0, answer no"},
		"restore": {
			"replaced by the backup\nits database holds\n[[Ann +50 granted 50]]",
			"puts it back", "refused: the balance is too low", "total 0, wrong users 0, answer no",
		},
	}

	told := map[string]string{}
	for _, r := range Must(Comparison{Server: Server(t)}.Run(t.Context(), All()[len(Table()):]))(t) {
		var lines []string
		for _, e := range slices.Concat(r.Observed...) {
			if slices.Contains(r.Verdict.Harms, e.Number) {
				e.Text = "◀ " + e.Text
			}
			lines = append(lines, e.Text)
			if e.Table != nil {
				lines = append(lines, fmt.Sprint(e.Table.Rows))
			}
		}
		ending := fmt.Sprintf("total %d, wrong users %d, answer %s", r.Total, r.WrongUsers, r.Verdict.Answer.Choice)
		told[r.Scenario] += strings.Join(slices.Concat(lines, []string{ending}, r.Verdict.Why), "\n") + "\n"
		Equal(t, r.Scenario+" says why", len(r.Verdict.Why) > 0, true)
		for _, jargon := range []string{"lease", "idempotency contract", "effect-", "-delivery", "-suppressed"} {
			Equal(t, r.Scenario+" says "+jargon, strings.Contains(told[r.Scenario], jargon), false)
		}
	}
	Equal(t, "stories", len(told), len(want))
	for name, parts := range want {
		Contains(t, told[name], parts...)
	}
}

func TestAScenarioFailsIfItsFaultDoesNotFire(t *testing.T) {
	s := Must(stack.New(t.Context(), Server(t), stack.Config{}))(t)
	defer s.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	idle := Scenario{Steps: []Step{step("No message comes.", under(stack.Bonus, process.LoseAck, settle))}}
	_, err := idle.Run(ctx, s, Cast{Label: "event"})
	Refused(t, err, "No message comes")
}
