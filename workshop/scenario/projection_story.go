package scenario

import (
	"context"
	"fmt"

	"example.com/bonuslab/registration"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/web"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/stack"
)

func projectionStory() Scenario {
	return Scenario{
		Name: "new-projection",
		Summary: "A projection is a table that is filled from events. " +
			"members@1 lists the users, but the shop now wants their referral codes too.",
		Lesson: "Do not change the old table. Fill a new one from the kept events, compare the two, and switch. " +
			"The old rows stay, so you can switch back.",
		Question: Question{
			Ask:     "Ann and Ben register before members@2 exists. Can it get their codes?",
			Choices: yesOrNo,
			answer:  hasOldCodes,
		},
		Story: []Cast{withLedger("event", "members@1")},
		Steps: []Step{
			step("Ann and Ben register with a code. members@1 has no column for it.",
				registerWith("SPRING"), registerWith("FRIEND"), showMembers),
			step("members@2 starts with an empty table, so readers may not switch to it.",
				enable(welcome, "members@1", "members@2"), switchMembers("members@2"), showMembers),
			step("An operator asks bonus for a replay into members@2.",
				replayAll("members@2", false), showMembers),
			step("Readers switch to members@2, and back.",
				switchMembers("members@2"), readMember, switchMembers("members@1"), readMember),
		},
	}
}

func registerWith(code string) action {
	return func(p *Play, ctx context.Context) error {
		p.Request(stack.Person, stack.Registration, "POST /users, for "+p.nextName()+", with the code "+code)
		form := registration.Form{Email: events.NewID() + "@example.com", ReferralCode: &code}
		user, err := web.Post[registration.User](ctx, p.Client(stack.Registration), "/users", form)
		p.admit(user.ID)
		if err != nil {
			return err
		}
		return p.Settle(ctx)
	}
}

// showMembers puts each user's rows side by side.
func showMembers(p *Play, ctx context.Context) error {
	db, err := p.DB(ctx, stack.Bonus)
	if err != nil {
		return err
	}
	table := process.Table{Columns: []string{"user", "members@1", "members@2"}}
	err = postgres.Each(ctx, db, func(row struct{ User, Old, New string }) {
		table.Rows = append(table.Rows, []string{p.nameOf(row.User), row.Old, row.New})
	}, `
		SELECT user_id, coalesce('joined ' || v1.registered_at::date, '(no row)'),
		       coalesce('joined ' || v2.registered_at::date || ', code ' || referral_code, '(no row)')
		FROM members_v1 v1 FULL JOIN members_v2 v2 USING (user_id) ORDER BY user_id`)
	p.show(stack.Bonus, "its two tables hold", table)
	return err
}

func readMember(p *Play, ctx context.Context) error {
	p.Request(stack.Person, stack.Bonus, "read "+p.nameOf(p.lastUser())+"'s row")
	row, err := web.Get[ledger.Row](ctx, p.Client(stack.Bonus), "/members/"+p.lastUser())
	said := "a row with no referral code"
	if code, has := row["referral_code"]; has {
		said = "a row with the referral code " + string(code)
	}
	p.reply(fmt.Sprintf("%s, from members@%s", said, row["result_version"]))
	return err
}

func switchMembers(to string) action {
	return orRefusal(to+" has not had every event yet", func(p *Play, ctx context.Context) error {
		p.Request(stack.Person, stack.Bonus, "switch the readers to "+to)
		request := ledger.Switch{Consumer: to, Request: stack.Because("readers need the referral code")}
		_, err := web.RunJob[ledger.Switched](ctx, p.Client(stack.Bonus), "/admin/projections/switch", request, nil)
		return err
	})
}

func hasOldCodes(p *Play, ctx context.Context) (Answer, error) {
	codes, err := rows[string](ctx, p, stack.Bonus, `SELECT referral_code FROM members_v2 WHERE referral_code <> ''`)
	if len(codes) < len(p.people()) {
		return Answer{Choice: no, Why: "Some codes are missing from members@2."}, err
	}
	return Answer{Choice: yes, Why: "Bonus has kept their events, and the replay has filled members@2 from those."}, err
}
