package scenario

import (
	"context"
	"fmt"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/workshop/internal/narrate"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/stack"
)

// account is what bonus's database holds about a user of the cutover story.
type account struct {
	User               string
	Balance            int64
	ByCommand, ByEvent int   // welcome grants
	Goodwill           int64 // the amount
	InTable            bool  // users_who_received_bonus
}

func (a account) welcomes() int { return a.ByCommand + a.ByEvent }

// verdict is given how many welcome grants the account had before the move.
func (a account) verdict(before int) string {
	switch {
	case a.welcomes() == 0:
		return "✗ never paid"
	case a.welcomes() > max(1, before):
		return "✗ paid again by the move"
	case a.welcomes() > 1:
		return "✗ paid twice, before the move"
	case a.ByCommand == 1:
		return "✓ paid once, by a command"
	case a.Goodwill > 0:
		return fmt.Sprintf("✓ paid once, by an event; keeps the %d", a.Goodwill)
	}
	return "✓ paid once, by an event"
}

// accounts are in the order of p.Users.
func (p *Play) accounts(ctx context.Context) ([]account, error) {
	db, err := p.DB(ctx, stack.Bonus)
	if err != nil {
		return nil, err
	}
	return postgres.Select[account](ctx, db, `
		SELECT u.id, coalesce((SELECT balance FROM balances WHERE user_id = u.id), 0),
		       count(*) FILTER (WHERE cause_source = $2 AND cause_type = $3) AS by_command,
		       count(*) FILTER (WHERE cause_source = $2 AND cause_type <> $3) AS by_event,
		       coalesce(sum(amount) FILTER (WHERE cause_source <> $2), 0),
		       EXISTS (SELECT FROM users_who_received_bonus WHERE user_id = u.id)
		FROM unnest($1::uuid[]) WITH ORDINALITY AS u (id, place)
		LEFT JOIN account_events ON user_id = u.id AND type = 'granted'
		GROUP BY u.id, place ORDER BY place`,
		postgres.List(p.Users), events.RegistrationSource, events.BonusGrantType)
}

// noteWelcomes remembers what the commands have paid, so that the move is judged only for what it does itself.
func noteWelcomes(p *Play, ctx context.Context) error {
	all, err := p.accounts(ctx)
	if err != nil {
		return err
	}
	p.beforeMove = map[string]int{}
	for _, a := range all {
		p.beforeMove[a.User] = a.welcomes()
	}
	return nil
}

func showWelcomes(p *Play, ctx context.Context) error {
	return p.showUsers(ctx, "its database holds", "welcome bonuses", func(a account) string {
		return fmt.Sprint(a.welcomes())
	})
}

func showPaidUsers(p *Play, ctx context.Context) error {
	return p.showUsers(ctx, "its database holds", "in the table of paid users", func(a account) string {
		if a.InTable {
			return "yes"
		}
		return "no"
	})
}

func showVerdicts(p *Play, ctx context.Context) error {
	return p.showUsers(ctx, "the verdict for each user", "the welcome bonus", func(a account) string {
		return a.verdict(p.beforeMove[a.User])
	})
}

// showUsers notes a row for each user: name, balance, and one more column.
func (p *Play) showUsers(ctx context.Context, caption, column string, cell func(account) string) error {
	all, err := p.accounts(ctx)
	if err != nil {
		return err
	}
	table := process.Table{Columns: []string{"user", "balance", column}}
	for i, a := range all {
		user := names[i] + " " + narrate.ShortID(a.User)
		table.Rows = append(table.Rows, []string{user, fmt.Sprint(a.Balance), cell(a)})
	}
	p.show(stack.Bonus, caption, table)
	return nil
}
