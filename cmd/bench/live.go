package main

import (
	"context"
	"database/sql"
	"time"

	"example.com/bonuslab/registration"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/web"
)

func register(ctx context.Context, client web.Client) (string, error) {
	form := registration.Form{Email: events.NewID() + "@example.com"}
	user, err := web.Post[registration.User](ctx, client, "/users", form)
	return user.ID, err
}

func (s *site) serveBoth(ctx context.Context) (front, back *program, err error) {
	front, err = s.serve(ctx, "registration")
	if err != nil {
		return nil, nil, err
	}
	back, err = s.serve(ctx, "bonus")
	return front, back, err
}

func (s *site) registrationDB(ctx context.Context) (*sql.DB, error) {
	if err := s.migrate(ctx, "registration"); err != nil {
		return nil, err
	}
	return s.open(ctx, "registration")
}

// saveUser is registration's transaction.
func saveUser(
	ctx context.Context, db *sql.DB, announce func(tx *sql.Tx, user string, payload []byte) error,
) (string, error) {
	user := events.NewID()
	payload, err := newEvent(user)
	if err != nil {
		return "", err
	}
	return user, postgres.InTx(ctx, db, func(tx *sql.Tx) error {
		err := postgres.Exec(ctx, tx, `
			INSERT INTO users (id, email, name, referral_code, registered_at) VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT (email) DO NOTHING RETURNING registered_at`, user, user+"@example.com", nil, nil, time.Now())
		if err != nil {
			return err
		}
		return announce(tx, user, payload)
	})
}

// idle counts the transactions that an idle subscription makes on the bus.
func (b *bench) idle(ctx context.Context) error {
	return b.withSite(ctx, func(s *site) error {
		if _, err := s.serve(ctx, "bonus"); err != nil {
			return err
		}
		db, err := s.open(ctx, "bus")
		if err != nil {
			return err
		}

		polls := map[string]bool{}
		began := time.Now().Add(time.Second)
		window := max(2*time.Second, 10*time.Second/time.Duration(b.Shrink))
		for time.Since(began) < window {
			err := postgres.Each(ctx, db, func(poll string) { polls[poll] = true }, `
				SELECT pid || ' ' || query_start FROM pg_stat_activity
				WHERE datname = current_database() AND query = 'COMMIT' AND query_start > $1`, began)
			if err != nil {
				return err
			}
			time.Sleep(10 * time.Millisecond)
		}
		b.report.add(idlePolls, "a second", float64(len(polls))/time.Since(began).Seconds())
		return nil
	})
}
