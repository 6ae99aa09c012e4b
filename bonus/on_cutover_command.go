package bonus

import (
	"context"
	"database/sql"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/postgres"
)

// lateCommandContract reads version 1 of bonus.grant in the event variant, during a cutover and after it.
func (o Options) lateCommandContract() ledger.Consumer {
	return ledger.Contract[events.BonusGrant]{
		Name:          commandContract,
		Owner:         owner,
		Sources:       o.Sources,
		Type:          events.BonusGrantType,
		Readers:       ledger.Readers[events.BonusGrant]{1: events.BonusGrantV1},
		Leaves:        map[int]string{2: keyedContract},
		ResultVersion: 1,
		Effect:        ledger.Handle(grantUnlessHad),
		Unguarded:     o.ReceiptsOff,
	}
}

// isWelcome is Cause.isWelcome, for a row of account_events.
const isWelcome = `(cause_type = 'user.registered' OR cause_source = '/registration' AND cause_key IS NULL)`

// grantUnlessHad goes by the account's events, since whoever handled the command before may have left no receipt.
func grantUnlessHad(ctx context.Context, tx *sql.Tx, m ledger.Message[events.BonusGrant]) (bool, error) {
	welcome := m.Source == events.RegistrationSource
	if welcome { // shut out the event that announces this user
		first, err := postgres.Changed(ctx, tx, `
			INSERT INTO users_who_received_bonus VALUES ($1) ON CONFLICT DO NOTHING`, m.Data.UserID)
		if err != nil || !first {
			return false, err
		}
	}
	// The look is part of the decision, so no other grant can come between it and ours.
	cause := Cause{Type: m.Type, Source: m.Source, ID: m.ID}
	_, appended, err := accounts.Update(ctx, tx, m.Data.UserID, func(Account) ([]AccountEvent, error) {
		had, err := postgres.One[bool](ctx, tx, `
			SELECT EXISTS (SELECT FROM account_events WHERE user_id = $1 AND CASE WHEN $2 THEN `+isWelcome+`
			               ELSE (cause_type, cause_source, cause_id) = ($3, $4, $5) END)`,
			m.Data.UserID, welcome, cause.Type, cause.Source, cause.ID)
		if err != nil || had {
			return nil, err
		}
		return []AccountEvent{grant(m.Data.Amount, cause)}, nil
	})
	return len(appended) > 0, err
}
