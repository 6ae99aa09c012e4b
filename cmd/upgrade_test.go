package cmd_test

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	. "example.com/bonuslab/shared/pgtest"
)

// These stories run today's programs on the databases of each release. testdata/README.md says who is in them.
func init() {
	for _, folder := range []string{"850bab5", "682f410-serve", "682f410-migrate"} {
		stories["upgrade "+folder+" with migrate"] = func(s *shell) { upgradeWithMigrate(loadRelease(s, folder)) }
		stories["upgrade "+folder+" with serve"] = func(s *shell) { upgradeWithServe(loadRelease(s, folder)) }
	}
}

const (
	suppressed       = "duplicate-or-replay-suppressed"
	alreadyPresent   = "effect-already-present"
	identityConflict = "identity-conflict"
)

func upgradeWithMigrate(u *upgrade) {
	u.migrate()
	u.start("--no-migrate")
	u.findAllIntact()
}

func upgradeWithServe(u *upgrade) {
	u.start("--batch") // so that the batch twins meet the old rows too
	u.findAllIntact()
}

// start runs every contract that the release ran, also the one that was stopped.
func (u *upgrade) start(bonusFlag string) {
	const contracts = "welcome-bonus@1,welcome-notice@1,members@1,members@2,keyed-grant@1"
	u.registration = u.serve("registration", "serve")
	u.bonus = u.serve("bonus", "serve", bonusFlag, "--consumers", contracts,
		"--sources", "/registration,/support", "--notice-url", u.notices.url)
}

func (u *upgrade) findAllIntact() {
	u.nothingIsPending()
	u.schemaEqualsFresh()
	u.everyTableHasAKey()
	Equal(u, "personal columns in pg_stats", u.sampledColumns(), nil)
	u.unfinishedWorkIsDone()
	u.rowsAreKept(changedByWork)
	u.operatorSeesThePast()

	u.answersAreRepeated()
	u.addressesAreTaken()
	u.historyIsAppendOnly()
	u.forgottenUserIsAnnounced()
	u.forgottenUserComesAgain()
	u.messagesComeAgain()
	u.everythingComesAgain()
	u.balancesAreRight()
	u.forgottenUserIsAbsent()
	u.onlyTheseAreNotified("notice-owed", "unread", "unsent")

	u.lifeGoesOn()
	u.noFalseAlarm()
}

func (s *shell) noFalseAlarm() {
	for _, service := range []string{"registration", "bonus"} {
		operations, _ := s.run(0, service+" operations --json")
		Equal(s, operations, strings.Contains(operations, `"recover"`) || strings.Contains(operations, `"republish"`), false)
	}
}

func (u *upgrade) unfinishedWorkIsDone() {
	u.waitUntilIdle()
	u.balancesAreRight()
	u.onlyTheseAreNotified("notice-owed", "unread", "unsent")
	u.hasEveryMember("members_v1")
	if _, found := u.Users["queued"]; !found {
		return // release 850bab5 had no queues, and no bonus.spent
	}
	u.hasEveryMember("members_v2")
	spent := `bus_messages WHERE topic = 'bonus.spent' AND position($1 IN payload) > 0`
	Equal(u, "the spend that was unsent", u.count("bus", spent, u.Users["umlaut"]), 1)
}

// hasEveryMember checks that a projection has every user who is not forgotten.
func (u *upgrade) hasEveryMember(table string) {
	want := maps.Clone(u.Users)
	delete(want, "forgotten")
	got := u.column("bonus", `SELECT user_id FROM `+table+` ORDER BY user_id`)
	Equal(u, table, got, slices.Sorted(maps.Values(want)))
}

func (u *upgrade) onlyTheseAreNotified(names ...string) {
	u.Helper()
	var want []string
	for _, name := range names {
		want = append(want, u.Users[name])
	}
	slices.Sort(want)
	Equal(u, "notices", u.notices.users(), want)
}

func (u *upgrade) operatorSeesThePast() {
	u.says(0, "bonus evidence --user "+u.Users["plain"], "resend by grace", "controlled-replay", identityConflict)
	u.says(0, "bonus evidence --user "+strings.ToUpper(u.Users["capitals"]), "Import-capitals")
	u.says(0, "bonus parked list --json", "manual-decision-required", "status 400", "specversion is missing")
	u.says(0, "bonus operations", "resend", "replay", "discard", "resolve", "switch")
}

func (u *upgrade) addressesAreTaken() {
	for _, stored := range u.Requests {
		if stored.Path != "/users" || stored.Key == "Form-forgotten" {
			continue
		}
		again := request{Path: stored.Path, Body: stored.Body}
		Equal(u, "register "+string(stored.Body), u.ask(u.registration, again).Status, http.StatusConflict)
	}
}

func (u *upgrade) historyIsAppendOnly() {
	columns := map[string]string{
		"ledger_inbox":      "payload",
		"ledger_receipts":   "consumer",
		"ledger_evidence":   "decision",
		"ledger_operations": "reason",
		"account_events":    "amount",
	}
	for table, column := range columns {
		update := "UPDATE " + table + " SET " + column + " = " + column
		for _, change := range []string{update, "DELETE FROM " + table, "TRUNCATE " + table} {
			_, err := u.databases["bonus"].ExecContext(u.Context(), change)
			Refused(u, err, table+" is append-only")
		}
	}
}

// forgottenUserIsAnnounced checks that services hear of a user whom the release has forgotten, and of nobody else.
func (u *upgrade) forgottenUserIsAnnounced() {
	var want []string
	if user, found := u.Users["forgotten"]; found {
		want = []string{user}
		u.says(0, "bonus evidence --user "+user, "forget@1")
	}
	Equal(u, "announced as forgotten", u.column("bus", `
		SELECT convert_from(payload, 'UTF8')::json ->> 'subject' FROM bus_messages WHERE topic = 'user.forgotten'`), want)
}

// forgottenUserComesAgain sends the erased event as it was, and with a new id and the user's id in capitals.
func (u *upgrade) forgottenUserComesAgain() {
	original, found := u.Messages["forgotten"]
	if !found {
		return
	}
	user := u.Users["forgotten"]
	inCapitals := strings.ReplaceAll(original, user, strings.ToUpper(user))
	u.putOnBus(u.databases["bus"], original)
	u.putOnBus(u.databases["bus"], withNewID(inCapitals))
	u.waitUntilIdle()
	u.forgottenUserIsAbsent()
}

func (u *upgrade) forgottenUserIsAbsent() {
	user, found := u.Users["forgotten"]
	if !found {
		return
	}
	Equal(u, "users", u.count("registration", `users WHERE id = $1`, user), 0)
	u.bonusHasForgotten(user, "ENGINE")
}

// bonusHasForgotten looks for a user in the projections, and for a part of their messages in the inbox.
func (u *upgrade) bonusHasForgotten(user, part string) {
	u.Helper()
	Equal(u, "members_v1", u.count("bonus", `members_v1 WHERE user_id = $1`, user), 0)
	Equal(u, "members_v2", u.count("bonus", `members_v2 WHERE user_id = $1`, user), 0)
	Equal(u, "messages with "+part, u.count("bonus", `ledger_inbox WHERE position($1 IN payload) > 0`, part), 0)
}

func (u *upgrade) messagesComeAgain() {
	for name, original := range u.Messages {
		switch name {
		case "forgotten":
		case "grant", "pruned-grant":
			changed := strings.Replace(original, `"amount":`, `"amount":1`, 1)
			u.guardsHold(original, changed, "keyed-grant@1")
		default:
			changed := strings.Replace(original, `"referral_code":"`, `"referral_code":"X`, 1)
			u.guardsHold(original, changed, "welcome-bonus@1", "welcome-notice@1")
		}
	}
}

// guardsHold sends the changed message first, so that only what the release stored can tell it from the original.
func (u *upgrade) guardsHold(original, changed string, contracts ...string) {
	u.deliver(changed, identityConflict, contracts...)
	u.deliver(original, suppressed, contracts...)
	u.deliver(withNewID(original), alreadyPresent, contracts...)
}

func withNewID(message string) string {
	return strings.Replace(message, `"id":"`, `"id":"again-`, 1)
}

func (u *upgrade) everythingComesAgain() {
	lines := []string{"registration resend --all", "bonus rewind", "bonus replay --all --consumer welcome-bonus@1"}
	for _, line := range lines {
		u.run(0, line+" --reason test")
		u.waitUntilIdle()
	}
}

// lifeGoesOn adds to the old rows, and decides, erases and prunes some of them.
func (u *upgrade) lifeGoesOn() {
	u.Users["newcomer"] = u.register(u.registration)
	u.run(0, "bonus parked resolve --decision manual-decision-required --as not-sent --reason test")
	u.waitUntilIdle()
	u.onlyTheseAreNotified("notice-owed", "unread", "unsent", "newcomer", "notice-in-doubt")

	u.run(0, "bonus forget --reason test --user "+u.Users["capitals"])
	u.bonusHasForgotten(u.Users["capitals"], strings.ToUpper(u.Users["capitals"]))

	const kept = `ledger_inbox WHERE subject = $1`
	Equal(u, "messages before the prune", u.count("bonus", kept, u.Users["greek"]), 1)
	u.run(0, "registration prune --older-than 1ms --reason test")
	u.run(0, "bonus prune --older-than 1ms --reason test")
	Equal(u, "messages after the prune", u.count("bonus", kept, u.Users["greek"]), 0)
	u.balancesAreRight()
}
