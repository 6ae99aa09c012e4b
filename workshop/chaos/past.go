package chaos

import (
	"context"
	"slices"
	"time"

	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/workshop/stack"
)

// past is what the run itself has seen the databases lose. No service's report goes into it.
type past struct {
	bus          witness
	usersGone    map[string]bool  // from registration
	spendsGone   map[string]spend // from bonus, by the id of the message
	messagesGone int              // from the bus, after their senders had pruned them

	losses       []loss
	recoveries   map[string]recovery // by id
	failures     []string            // what was wrong with a recovery, and would not show at the end
	oldestBackup time.Duration
}

func newPast() past {
	return past{
		bus:        newWitness(),
		usersGone:  map[string]bool{},
		spendsGone: map[string]spend{},
		recoveries: map[string]recovery{},
	}
}

// loss is the time from the loss of a database's past, or of the streams, to the end of its recovery.
type loss struct {
	database     string
	began, ended time.Time
}

// recovery is an operation that a service has begun by itself.
type recovery struct {
	ID, Kind, Service, Detail string
	At                        time.Time
}

type spend struct{ Message, User, Key string }

// contents is what a service's database holds.
type contents struct {
	users  []string // who have registered, or who have an account
	spends []spend  // only those whose messages the outbox has not pruned
}

// readContents connects by itself, past the proxies.
func readContents(ctx context.Context, database, url string) (c contents, _ error) {
	db, err := postgres.OpenURL(ctx, url)
	if err != nil {
		return c, err
	}
	defer db.Close()

	if database == stack.Registration {
		c.users, err = postgres.Select[string](ctx, db, `SELECT id FROM users`)
		return c, err
	}
	c.users, err = postgres.Select[string](ctx, db, `SELECT user_id FROM balances`)
	if err != nil {
		return c, err
	}
	c.spends, err = postgres.Select[spend](ctx, db, `
		SELECT message ->> 'id', e.user_id, e.cause_key
		FROM (SELECT `+messageOfRow+` AS message FROM outbox WHERE topic = 'bonus.spent') sent
		JOIN account_events e ON e.user_id = (message #>> '{data,user_id}')::uuid
		                     AND e.version = (message #>> '{data,version}')::bigint
		WHERE e.cause_key IS NOT NULL`)
	return c, err
}

// messageOfRow is SQL about a row of outbox.
const messageOfRow = `convert_from(payload, 'UTF8')::jsonb`

func (c contents) without(other contents) contents {
	return contents{users: without(c.users, other.users), spends: without(c.spends, other.spends)}
}

func without[T comparable](all, some []T) []T {
	excluded := setOf(some)
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return excluded[item] })
}

func setOf[T comparable](items []T) map[T]bool {
	set := make(map[T]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}

func (p *past) noteGone(database string, gone contents) {
	for _, s := range gone.spends {
		p.spendsGone[s.Message] = s
	}
	if database != stack.Registration { // an account must always come back
		return
	}
	for _, user := range gone.users {
		p.usersGone[user] = true
	}
}

// knownOnlyToOthers are the users whom registration has lost, and whom the bus has had.
func (p *past) knownOnlyToOthers() (users []string) {
	for user := range p.usersGone {
		if p.bus.users[user] {
			users = append(users, user)
		}
	}
	slices.Sort(users)
	return users
}

// readOutboxes returns the ids of the messages that the services could send again.
func (r *run) readOutboxes(ctx context.Context) (map[string]bool, error) {
	ids := map[string]bool{}
	for _, service := range []string{stack.Registration, stack.Bonus} {
		err := eachIn(ctx, r, service, func(id string) { ids[id] = true }, `SELECT `+messageOfRow+` ->> 'id' FROM outbox`)
		if err != nil {
			return nil, err
		}
	}
	return ids, nil
}

func (r *run) readOperations(ctx context.Context) error {
	tables := map[string]string{stack.Registration: "outbox_operations", stack.Bonus: "ledger_operations"}
	for service, table := range tables {
		err := eachIn(ctx, r, service, func(o recovery) { r.past.recoveries[o.ID] = o },
			`SELECT id, kind, $1::text, detail, at FROM `+table+` WHERE kind IN ('recover', 'republish')`, service)
		if err != nil {
			return err
		}
	}
	return nil
}

// eachIn outlasts the connections that a fault has broken, so it may visit a row twice.
func eachIn[T any](ctx context.Context, r *run, database string, visit func(T), query string, args ...any) error {
	return stack.Until(ctx, database+" was read", func() (bool, error) {
		db, err := r.DB(ctx, database)
		if err != nil {
			return false, err
		}
		return true, postgres.Each(ctx, db, visit, query, args...)
	})
}
