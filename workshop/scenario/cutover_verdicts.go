package scenario

import (
	"context"
	"fmt"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/stack"
)

// welcomed is what bonus's database holds about a user of the cutover story.
type welcomed struct {
	User               string
	Balance            int64
	ByCommand, ByEvent int   // welcome grants
	Goodwill           int64 // the amount
	InTable            bool  // users_who_received_bonus
}

func (a welcomed) count() int { return a.ByCommand + a.ByEvent }

// verdict is given how many welcome grants the account had before the move.
func (a welcomed) verdict(before int) string {
	switch {
	case a.count() == 0:
		return "✗ never paid"
	case a.count() > max(1, before):
		return "✗ paid again by the move"
	case a.count() > 1:
		return "✗ paid twice, before the move"
	case a.ByCommand == 1:
		return "✓ paid once, by a command"
	case a.Goodwill > 0:
		return fmt.Sprintf("✓ paid once, by an event; keeps the %d", a.Goodwill)
	}
	return "✓ paid once, by an event"
}

// welcomes are in the order in which the users came.
func (p *Play) welcomes(ctx context.Context) ([]welcomed, error) {
	db, err := p.DB(ctx, stack.Bonus)
	if err != nil {
		return nil, err
	}
	return postgres.Select[welcomed](ctx, db, `
		SELECT u.id, coalesce((SELECT balance FROM balances WHERE user_id = u.id), 0),
		       count(*) FILTER (WHERE cause_source = $2 AND cause_type = $3) AS by_command,
		       count(*) FILTER (WHERE cause_source = $2 AND cause_type <> $3) AS by_event,
		       coalesce(sum(amount) FILTER (WHERE cause_source <> $2), 0),
		       EXISTS (SELECT FROM users_who_received_bonus WHERE user_id = u.id)
		FROM unnest($1::uuid[]) WITH ORDINALITY AS u (id, place)
		LEFT JOIN account_events ON user_id = u.id AND type = 'granted'
		GROUP BY u.id, place ORDER BY place`,
		postgres.List(p.ids()), events.RegistrationSource, events.BonusGrantType)
}

// noteWelcomes remembers what the commands have paid, so that the move is judged only for what it does itself.
func noteWelcomes(p *Play, ctx context.Context) error {
	all, err := p.welcomes(ctx)
	if err != nil {
		return err
	}
	p.beforeMove = map[string]int{}
	for _, a := range all {
		p.beforeMove[a.User] = a.count()
	}
	return nil
}

func showWelcomes(p *Play, ctx context.Context) error {
	return p.showUsers(ctx, "its database holds", "welcome bonuses", func(a welcomed) string {
		return fmt.Sprint(a.count())
	})
}

func showPaidUsers(p *Play, ctx context.Context) error {
	return p.showUsers(ctx, "its database holds", "in the table of paid users", func(a welcomed) string {
		if a.InTable {
			return "yes"
		}
		return "no"
	})
}

func showVerdicts(p *Play, ctx context.Context) error {
	return p.showUsers(ctx, "the verdict for each user", "the welcome bonus", func(a welcomed) string {
		return a.verdict(p.beforeMove[a.User])
	})
}

// showUsers notes a row for each user: name, balance, and one more column.
func (p *Play) showUsers(ctx context.Context, caption, column string, cell func(welcomed) string) error {
	all, err := p.welcomes(ctx)
	if err != nil {
		return err
	}
	table := process.Table{Columns: []string{"user", "balance", column}}
	for _, a := range all {
		table.Rows = append(table.Rows, []string{p.nameOf(a.User), fmt.Sprint(a.Balance), cell(a)})
	}
	p.show(stack.Bonus, caption, table)
	return nil
}

func whomTheMovePaid(p *Play, ctx context.Context) (Answer, error) {
	all, err := p.welcomes(ctx)
	answer := Answer{Choice: "none", Why: "No event has paid an earlier user."}
	for _, a := range all {
		before, isEarlier := p.beforeMove[a.User]
		switch {
		case !isEarlier || a.ByEvent == 0:
		case before > 0:
			return Answer{Choice: "all", Why: "An event has paid " + p.nameOf(a.User) + " again."}, err
		default:
			why := "Only " + p.nameOf(a.User) + " was not in the table of paid users, so the move has paid nobody else."
			answer = Answer{Choice: "missed", Why: why}
		}
	}
	return answer, err
}
