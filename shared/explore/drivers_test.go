package explore_test

import (
	"context"
	"database/sql"
	"errors"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	gormpostgres "gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"
	"gorm.io/gorm/logger"

	"example.com/bonuslab/shared/explore"
	. "example.com/bonuslab/shared/pgtest"
)

// throughPgx puts pgx in place of each process's DB.
func throughPgx(s explore.Subject) explore.Subject {
	swap := func(p *explore.Process) {
		if _, isPgx := p.DB.Driver().(*stdlib.Driver); !isPgx {
			own := p.DB
			p.Cleanup(func() { _ = own.Close() })
			p.DB, _ = sql.Open("pgx", p.URL)
		}
	}
	swapping := func(work func(context.Context, *explore.Process) error) func(context.Context, *explore.Process) error {
		if work == nil {
			return nil
		}
		return func(ctx context.Context, p *explore.Process) error {
			swap(p)
			return work(ctx, p)
		}
	}

	s.Send = swapping(s.Send)
	s.Background = swapping(s.Background)
	if build := s.Handler; build != nil {
		s.Handler = func(p *explore.Process) message.NoPublishHandlerFunc {
			swap(p)
			return build(p)
		}
	}
	return s
}

func onPgx(handle func(ctx context.Context, pool *pgxpool.Pool, user string) error) explore.Subject {
	s := subject(nil, "ann")
	s.Bounds.Faults = 2
	s.Handler = func(p *explore.Process) message.NoPublishHandlerFunc {
		pool, _ := pgxpool.New(context.Background(), p.URL)
		p.Cleanup(pool.Close)
		return func(m *message.Message) error { return handle(m.Context(), pool, string(m.Payload)) }
	}
	return s
}

func TestAHandlerGetsItsOwnDriversErrors(t *testing.T) {
	t.Parallel()
	result := search(t, onPgx(func(ctx context.Context, pool *pgxpool.Pool, user string) error {
		err := pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
			if _, err := tx.Exec(ctx, `INSERT INTO welcomed VALUES ($1)`, user); err != nil {
				return err
			}
			_, err := tx.Exec(ctx, `INSERT INTO grants VALUES ($1, 50)`, user)
			return err
		})
		if refusal, refused := errors.AsType[*pgconn.PgError](err); refused && refusal.Code == "23505" {
			return nil
		}
		return err
	}))
	Equal(t, "verdict of "+result.String(), result.Verdict, explore.Held)
	Equal(t, "notes", result.Notes, nil)
}

func TestTheStatementsOfABatchAreStepsOfOneTransaction(t *testing.T) {
	t.Parallel()
	batchOf := func(first string) explore.Result {
		return search(t, onPgx(func(ctx context.Context, pool *pgxpool.Pool, user string) error {
			var batch pgx.Batch
			batch.Queue(first, user)
			batch.Queue(`INSERT INTO grants SELECT $1, 50 WHERE NOT EXISTS (SELECT FROM grants WHERE user_id = $1)`, user)
			return pool.SendBatch(ctx, &batch).Close()
		}))
	}
	Contains(t, words(batchOf(`SELECT hashtext($1)`)), "Failed", "not yet committed", "Found: 100")
	Contains(t, words(batchOf(`SELECT pg_advisory_xact_lock(hashtext($1))`)), "Held")
}

func TestASettingHoldsForTheRestOfItsBatch(t *testing.T) {
	t.Parallel()
	s := onPgx(func(ctx context.Context, pool *pgxpool.Pool, user string) error {
		var batch pgx.Batch
		batch.Queue(`SELECT set_config('app.user', $1, true)`, user)
		batch.Queue(`INSERT INTO grants SELECT 'ann', 50 WHERE current_setting('app.user') = 'ann'`)
		return pool.SendBatch(ctx, &batch).Close()
	})
	Equal(t, "verdict", search(t, within(only(1), s)).Verdict, explore.Held)
}

func TestATransactionLeftOpenDoesNotHangTheCleanup(t *testing.T) {
	t.Parallel()
	leaked := make(chan pgx.Tx, 10)
	s := onPgx(func(ctx context.Context, pool *pgxpool.Pool, _ string) error {
		tx, err := pool.Begin(ctx)
		leaked <- tx
		return err
	})
	Contains(t, words(search(t, s)), "Failed", "leaves")
	close(leaked)
	for tx := range leaked {
		_ = tx.Rollback(t.Context()) // so that each pool can close
	}
}

func TestSavepointsCursorsAndDeferredConstraintsWork(t *testing.T) {
	t.Parallel()
	deferred := subject(statements(`INSERT INTO grants SELECT :user, 50 WHERE NOT EXISTS (SELECT FROM grants)`), "ann")
	deferred.Migrate = explore.SQL(tables + `; ALTER TABLE grants ADD UNIQUE (user_id) DEFERRABLE INITIALLY DEFERRED`)
	for name, s := range map[string]explore.Subject{
		"a savepoint": subject(statements(`SAVEPOINT a`, grant, `ROLLBACK TO a`, grantOnce), "ann"),
		"a cursor":    subject(statements(`DECLARE c CURSOR FOR TABLE grants`, `FETCH 5 FROM c`, grantOnce), "ann"),
		"deferred":    deferred,
	} {
		s.Bounds.Faults = 2
		Equal(t, name, search(t, s).Verdict, explore.Held)
		Equal(t, name+" through pgx", search(t, throughPgx(s)).Verdict, explore.Held)
	}
}

func TestAStoryShowsBinaryParametersAndTheLineThatSentThem(t *testing.T) {
	t.Parallel()
	id := uuid.MustParse("00000000-0000-4000-8000-00000000abcd")
	at := time.Date(2020, 2, 3, 4, 5, 6, 0, time.UTC)
	result := search(t, onPgx(func(ctx context.Context, pool *pgxpool.Pool, user string) error {
		_, err := pool.Exec(ctx, `INSERT INTO grants SELECT $1, $2
			WHERE ($3::uuid, $4::timestamptz, $5::boolean, $6::int[], $7::numeric, $8::text) IS DISTINCT FROM NULL`,
			user, 50, [16]byte(id), at, true, []int32{1, 2}, 1.5, nil)
		return err
	}))
	Equal(t, "the statement", result.Story[1].Text, `INSERT INTO grants SELECT 'ann', 50 WHERE ('`+id.String()+
		`'::uuid, '2020-02-03 04:05:06'::timestamptz, true::boolean, '{1,2}'::int[], 1.5::numeric, NULL::text) `+
		`IS DISTINCT FROM NULL`)
	Equal(t, "its file", result.Story[1].File, "explore/drivers_test.go")
}

type Grant struct {
	UserID string
	Amount int
}

func TestHandlersOnGORM(t *testing.T) {
	t.Parallel()
	onGORM := func(handle func(tx *gorm.DB, user string) error) explore.Result {
		s := subject(nil, "ann")
		s.Bounds.Faults = 2
		s.Handler = func(p *explore.Process) message.NoPublishHandlerFunc {
			db, err := gorm.Open(gormpostgres.Open(p.URL), &gorm.Config{Logger: logger.Discard})
			if err != nil {
				return func(*message.Message) error { return err }
			}
			pool, _ := db.DB()
			p.Cleanup(func() { _ = pool.Close() })
			return func(m *message.Message) error {
				return db.Transaction(func(tx *gorm.DB) error { return handle(tx, string(m.Payload)) })
			}
		}
		return search(t, s)
	}

	Contains(t, words(onGORM(func(tx *gorm.DB, user string) error {
		return tx.Where(Grant{UserID: user}).Attrs(Grant{Amount: 50}).FirstOrCreate(&Grant{}).Error
	})), "Failed", "Found: 100", "does not see what step", "explore/drivers_test.go")

	Contains(t, words(onGORM(func(tx *gorm.DB, user string) error {
		guard := tx.Table("welcomed").Clauses(clause.OnConflict{DoNothing: true}).Create(&struct{ UserID string }{user})
		if guard.Error != nil || guard.RowsAffected == 0 {
			return guard.Error
		}
		return tx.Create(&Grant{UserID: user, Amount: 50}).Error
	})), "Held")
}

func TestWhatIsNotSupportedIsRefusedByName(t *testing.T) {
	t.Parallel()
	listens := onPgx(func(ctx context.Context, pool *pgxpool.Pool, _ string) error {
		_, err := pool.Exec(ctx, `LISTEN payments`)
		return err
	})
	Contains(t, words(search(t, listens)), "Stopped", "uses LISTEN, which the explorer does not support")

	copies := onPgx(func(ctx context.Context, pool *pgxpool.Pool, user string) error {
		rows := pgx.CopyFromRows([][]any{{user, 50}})
		_, err := pool.CopyFrom(ctx, pgx.Identifier{"grants"}, []string{"user_id", "amount"}, rows)
		return err
	})
	Contains(t, words(search(t, copies)), "Stopped", "uses COPY FROM STDIN")
}

func TestTheURLOfAProcessNeedsItsPassword(t *testing.T) {
	t.Parallel()
	s := within(only(1), subject(func(p *explore.Process, m *message.Message) error {
		config, err := pgconn.ParseConfig(p.URL)
		if err != nil {
			return err
		}
		config.Password = "a guess"
		_, err = pgconn.ConnectConfig(m.Context(), config)
		return err
	}, "ann"))
	Contains(t, words(search(t, s)), "Failed", "28P01")
}
