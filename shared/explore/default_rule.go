package explore

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lib/pq"

	"example.com/bonuslab/shared/postgres"
)

const mostOrdered = 5 // messages, which have 120 orders

// defaultRule holds that a schedule ends as some undisturbed one does.
type defaultRule struct {
	readings  map[string]reading // by table
	leftOut   []string
	noise     *noise
	isProgram bool

	migrated rawEnding
	before   tableLines // the same, as it is compared
	first    rawEnding  // of the undisturbed schedule
	endings  []endState // the usual order's first
}

func (s *search) newDefaultRule(ctx context.Context, db *database) (*defaultRule, error) {
	c := comparison{search: s}
	readings, err := c.readings()
	if err != nil {
		return nil, err
	}
	if err := s.reset(ctx, db); err != nil {
		return nil, err
	}
	d := &defaultRule{
		readings:  readings,
		leftOut:   append(c.leftOut, s.Rule.Ignore...),
		noise:     s.noise,
		isProgram: s.Program != nil,
	}
	d.migrated.rows, err = d.readTables(ctx, db.Pool, slices.Sorted(maps.Keys(readings)))
	return d, err
}

func (d *defaultRule) says() string {
	said := "everything ends as if each message had been handled once, alone, in some order"
	if len(d.leftOut) > 0 {
		said += " (not compared: " + strings.Join(d.leftOut, ", ") + ")"
	}
	return said
}

// read leaves out the tables that the run has not touched.
func (d *defaultRule) read(ctx context.Context, r *run) (rawEnding, error) {
	rows, err := d.readTables(ctx, r.db.Pool, r.db.Touched())
	return rawEnding{rows: rows, newIDs: r.newIDs, sent: r.sent}, err
}

func (d *defaultRule) readTables(ctx context.Context, db *sql.DB, tables []string) (map[string][][]string, error) {
	all := map[string][][]string{}
	selects := []string{`SELECT '', '{}'::text[] WHERE false`}
	for _, table := range tables {
		if reading, isCompared := d.readings[table]; isCompared {
			all[table] = nil
			selects = append(selects, reading.query)
		}
	}

	// The parameter makes it a prepared statement, which is planned once.
	query := `SELECT * FROM (` + strings.Join(selects, ` UNION ALL `) + `) rows WHERE $1`
	err := postgres.EachRow(ctx, db, func(rows *sql.Rows) error {
		var table string
		var values []string
		err := rows.Scan(&table, pq.Array(&values))
		all[table] = append(all[table], values)
		return err
	}, query, true)
	return all, err
}

// learn takes the endings of two undisturbed runs, and plays every other order that is allowed. A Send may also
// have no effect at all, unless it has reported success. If the first two differ, learn says how.
func (d *defaultRule) learn(ctx context.Context, s *search, first, second rawEnding) (unrepeatable string, _ error) {
	d.before = d.steady(d.migrated).plain
	d.first = first
	d.endings = []endState{d.steady(first)}
	if how := d.compareWithFirst(second); how != "" {
		return how, nil
	}

	if err := d.learnOrders(ctx, s, false); err != nil {
		return "", err
	}
	if s.Send != nil {
		if err := d.learnOrders(ctx, s, true); err != nil {
			return "", err
		}
	}
	if d.dependsOnOrder() {
		s.note("The result depends on the order of the messages, and the default rule accepts every order's. " +
			"If only one is right, write a rule.")
	}
	return "", nil
}

// compareWithFirst says how another undisturbed run has ended differently, or returns "".
func (d *defaultRule) compareWithFirst(other rawEnding) string {
	first, second := d.differing(d.endings[0], d.steady(other))
	if first == second {
		return ""
	}
	how := fmt.Sprintf("two undisturbed runs ended differently.\nOne time:  %s\nThe next:  %s", first, second)
	if columns := d.unsteadyColumns(d.first, other); len(columns) > 0 {
		how += "\nIf that is meant, leave it out with " + d.writeIgnore(columns)
	}
	return how
}

func (d *defaultRule) writeIgnore(columns []string) string {
	if d.isProgram {
		return "Rule.Ignore " + strings.Join(columns, ",")
	}
	return fmt.Sprintf("Rule.Ignore: %#v", columns)
}

// checkItself comes before a failure is believed: a value may follow the clock so slowly that two runs did not show it.
func (d *defaultRule) checkItself(ctx context.Context, s *search) (unrepeatable string, _ error) {
	again, err := s.newRun(s.databases[0], schedule{}, manner{}).sample(ctx)
	if err != nil {
		return "", err
	}
	return d.compareWithFirst(again.ending), nil
}

func (d *defaultRule) learnOrders(ctx context.Context, s *search, withoutSend bool) error {
	for orders := []schedule{{}}; len(orders) > 0 && time.Now().Before(s.deadline); orders = orders[1:] {
		r := s.newRun(s.databases[0], orders[0], manner{onlyOrders: true})
		if withoutSend {
			r.queue = r.queue[1:]
		}
		if err := r.playOut(ctx); err != nil {
			return err
		}
		orders = append(orders, r.branches...)
		if r.diagnosis != nil || r.unrepeatable != "" {
			continue
		}

		if _, err := r.storeOutside(ctx); err != nil {
			return err
		}
		raw, err := d.read(ctx, r)
		if err != nil {
			return err
		}
		d.endings = append(d.endings, d.steady(raw))
	}
	return nil
}

// isAnotherOrder says that a move only takes another job first. Once a job
// has failed there is no need: another schedule has that order without the failure.
func (r *run) isAnotherOrder(o option) bool {
	isError := func(s Step) bool { return s.Kind == "error" }
	mayDiffer := r.search.Bounds.varies(Reorder) || r.search.Bounds.varies(Switch)
	return mayDiffer && slices.Equal(o.faults, []Fault{Reorder}) &&
		!r.queue[o.n].isBackground() && !slices.ContainsFunc(r.story, isError)
}

func (d *defaultRule) dependsOnOrder() bool {
	usual := d.endings[0]
	return slices.ContainsFunc(d.endings, func(e endState) bool {
		return e.sent == usual.sent && !e.numbered.equal(usual.numbered)
	})
}

func (d *defaultRule) judge(ctx context.Context, r *run) error {
	if len(d.endings) == 0 {
		r.unrepeatable = "an undisturbed run failed one time, and not the next"
		return nil
	}
	if len(d.endings[0].plain) == 0 {
		return fmt.Errorf("with no fault at all, nothing that the default rule compares is changed, "+
			"so it would prove nothing; check that the handler commits and that the messages concern it, "+
			"or write a rule\n\n%s\nThe rule: %s", tellStory(r.search.finished(r.story)), d.says())
	}

	raw, err := d.read(ctx, r)
	if err != nil {
		return err
	}
	found := d.steady(raw)
	for _, e := range d.endings {
		if (e.sent || !r.sent) && e.numbered.equal(found.numbered) {
			return nil
		}
	}
	r.expected, r.found = d.differing(d.endings[0], found)
	r.hint = hintAtHiddenIDs(r)
	return nil
}

// hintAtHiddenIDs explains rows that look alike in a report, although their ids differ.
func hintAtHiddenIDs(r *run) string {
	found := strings.Split(r.found, "\n")
	for i, row := range found[1:] {
		if row != found[i] { // the row before it
			continue
		}
		if strings.HasPrefix(row, publishedTable) {
			return `Messages that look alike here were published under different ids, ` +
				`so a receiver cannot tell that they are one. Derive the id from the cause. ` +
				`If the receiver has a business key, put "published.id" in Rule.Ignore.`
		}
		if len(r.newIDs) > 0 && strings.Contains(row, r.newIDs[1]) {
			return "A new id is shown here as the one that it replaced. " +
				"If a table only lists the ids of handled messages, name it in Rule.Ignore."
		}
	}
	return ""
}
