package explore

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lib/pq"

	"example.com/bonuslab/shared/explore/internal/sandbox"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/text"
)

const mostOrdered = 5 // messages, which have 120 orders

// defaultRule holds that a schedule ends as some undisturbed one does.
type defaultRule struct {
	query   string // gives a line for each row
	leftOut []string
	endings []endState // the usual order's first
	idle    bool       // the first is the state that the migrations left
}

type endState struct {
	rows []string // sorted
	sent bool
}

func newDefaultRule(tables []sandbox.Table, ignore []string, hasLedger bool) (*defaultRule, error) {
	d, unused := &defaultRule{}, slices.Clone(ignore)
	ignored := func(names ...string) bool {
		matches := func(asked string) bool {
			return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(strings.TrimSpace(asked), name) })
		}
		unused = slices.DeleteFunc(unused, matches)
		return slices.ContainsFunc(ignore, matches)
	}
	selects := []string{`SELECT '' WHERE false`}
	for _, t := range tables {
		var cells []string
		for _, column := range t.Columns {
			switch whole := ignored(t.Name, t.ShortName); {
			case ignored(t.Name+"."+column, t.ShortName+"."+column, "*."+column) || whole:
			case hasLedger && strings.HasPrefix(t.Name, "ledger_"):
			case t.Name == "explore.published" && (column == "uuid" || column == "payload"):
			case slices.Contains(t.Generated, column):
				d.leftOut = append(d.leftOut, t.Name+"."+column)
			default:
				cells = append(cells, pq.QuoteLiteral(" "+column+"=")+` || coalesce(`+pq.QuoteIdentifier(column)+`::text, 'NULL')`)
			}
		}
		if cells != nil {
			once := map[bool]string{true: "DISTINCT "}[t.Name == "explore.published"] // publishing is at least once
			selects = append(selects, `SELECT `+once+pq.QuoteLiteral(t.Name+":")+` || `+strings.Join(cells, ` || `)+` FROM ONLY `+t.Name)
		}
	}
	if len(unused) > 0 {
		return nil, fmt.Errorf(`Rule.Ignore names %s, but there is no such table or column; write "table", "table.column" or "*.column"`, text.Quote(unused[0]))
	}
	// The parameter makes it a prepared statement, which is planned once.
	d.query, d.leftOut = `SELECT * FROM (`+strings.Join(selects, ` UNION ALL `)+`) rows WHERE $1`, append(d.leftOut, ignore...)
	return d, nil
}

func (d *defaultRule) says() string {
	said := "everything ends as if each message had been handled once, alone"
	if len(d.leftOut) > 0 {
		said += " (not compared: " + strings.Join(d.leftOut, ", ") + ")"
	}
	return said
}

// read takes a new id for the original one: which of the two deliveries had the effect does not matter.
func (d *defaultRule) read(ctx context.Context, db *sql.DB, newIDs []string) ([]string, error) {
	rows, err := postgres.Select[string](ctx, db, d.query, true)
	original := strings.NewReplacer(newIDs...)
	for i := range rows {
		rows[i] = original.Replace(rows[i])
	}
	slices.Sort(rows)
	return rows, err
}

// learn plays the undisturbed schedule in every order. A Send may also have no effect at all, unless it has reported success.
// If the handler ends in another state the second time, learn says how.
func (d *defaultRule) learn(ctx context.Context, s *search, db *sandbox.DB) (unrepeatable string, err error) {
	usual := make([]int, len(s.jobs()))
	for i := range usual {
		usual[i] = i
	}
	before, err := d.read(ctx, db.Pool, nil)
	orders := append([][]int{usual}, permutations(usual)...)
	if s.Send != nil {
		orders = append(orders, permutations(usual[1:])...)
	}
	for n, order := range orders {
		if err != nil {
			return "", err
		}
		r, all := s.newRun(db, schedule{}), s.jobs()
		r.queue = nil
		for _, i := range order {
			r.queue = append(r.queue, all[i])
		}
		if err := s.playOut(ctx, r, 0); err != nil {
			return "", err
		}
		if r.diagnosis != "" && n == 0 {
			return "", nil // the search's first schedule tells it
		} else if r.diagnosis == "" {
			var rows []string
			err = r.storeOutside(ctx)
			if err == nil {
				rows, err = d.read(ctx, db.Pool, nil)
			}
			d.endings = append(d.endings, endState{rows, r.sent})
		}
		if n == 1 && len(d.endings) == 2 && err == nil {
			if first, second := differing(d.endings[0].rows, d.endings[1].rows); first != second {
				return fmt.Sprintf("two undisturbed runs ended differently.\nOne time:  %s\nThe next:  %s\n"+
					"If a column holds a time or a generated id, name it in Rule.Ignore", first, second), nil
			}
		}
	}
	d.idle = slices.Equal(d.endings[0].rows, before)
	return "", err
}

func permutations(of []int) (all [][]int) {
	if len(of) == 0 {
		return [][]int{nil}
	}
	for i, first := range of {
		for _, rest := range permutations(slices.Concat(of[:i], of[i+1:])) {
			all = append(all, append([]int{first}, rest...))
		}
	}
	return all
}

func (d *defaultRule) judge(ctx context.Context, r *run) error {
	switch {
	case len(d.endings) == 0:
		r.unrepeatable = "an undisturbed run failed one time, and not the next"
		return nil
	case d.idle:
		return errors.New("with no fault at all, nothing that the default rule compares is changed, so it would prove nothing; check the messages, or write a rule")
	}
	rows, err := d.read(ctx, r.db.Pool, r.newIDs)
	if !slices.ContainsFunc(d.endings, func(e endState) bool { return (e.sent || !r.sent) && slices.Equal(e.rows, rows) }) {
		r.expected, r.found = differing(d.endings[0].rows, rows)
	}
	return err
}

// differing writes, for each of two states, the rows that the other does not have as often.
func differing(a, b []string) (inA, inB string) {
	count := func(rows []string) map[string]int {
		counts := map[string]int{}
		for _, row := range rows {
			counts[row]++
		}
		return counts
	}
	write := func(rows []string, own, other map[string]int) string {
		return cmp.Or(strings.Join(slices.DeleteFunc(slices.Clone(rows), func(row string) bool { return own[row] == other[row] }), "\n"), "no such row")
	}
	countA, countB := count(a), count(b)
	return write(a, countA, countB), write(b, countB, countA)
}
