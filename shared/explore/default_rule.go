package explore

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/bonuslab/shared/explore/internal/sandbox"
	"example.com/bonuslab/shared/postgres"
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

func (s *search) newDefaultRule() (*defaultRule, error) {
	const slack = time.Minute // for the migrations, the parallel rounds and another machine's clock
	c := comparison{
		tables: s.template.Tables, ignore: s.Rule.Ignore, hasLedger: s.Ledger != nil, hasOutbox: s.forwardsOutbox(),
		from: time.Now().Add(-slack), to: s.deadline.Add(slack),
	}
	query, err := c.query()
	return &defaultRule{query: query, leftOut: append(c.leftOut, c.ignore...)}, err
}

func (d *defaultRule) says() string {
	said := "everything ends as if each message had been handled once, alone, in some order"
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

// learn plays the undisturbed schedule twice, and then in every other order that is allowed. A Send may also
// have no effect at all, unless it has reported success. If the first two end differently, learn says how.
func (d *defaultRule) learn(ctx context.Context, s *search, db *sandbox.DB) (unrepeatable string, err error) {
	before, err := d.read(ctx, db.Pool, nil)
	if err != nil {
		return "", err
	}
	usual := make([]int, len(s.jobs()))
	for i := range usual {
		usual[i] = i
	}
	for range 2 {
		if finished, err := d.learnOrder(ctx, s, db, usual); !finished {
			return "", err // the search's first schedule tells why
		}
	}
	if first, second := differing(d.endings[0].rows, d.endings[1].rows); first != second {
		return fmt.Sprintf("two undisturbed runs ended differently.\nOne time:  %s\nThe next:  %s\n"+
			"If a column holds a time or a generated id, name it in Rule.Ignore", first, second), nil
	}
	d.idle = slices.Equal(d.endings[0].rows, before)
	orders := func(of []int) [][]int {
		return either(s.Bounds.varies(Reorder) || s.Bounds.varies(Switch), permutations(of), [][]int{of})
	}
	others := orders(usual)[1:]
	if s.Send != nil {
		others = append(others, orders(usual[1:])...)
	}
	for _, order := range others {
		if _, err := d.learnOrder(ctx, s, db, order); err != nil {
			return "", err
		}
	}
	if slices.ContainsFunc(d.endings, func(e endState) bool { return e.sent == d.endings[0].sent && !slices.Equal(e.rows, d.endings[0].rows) }) {
		s.note("The result depends on the order of the messages, and the default rule accepts every order's. If only one is right, write a rule.")
	}
	return "", nil
}

func (d *defaultRule) learnOrder(ctx context.Context, s *search, db *sandbox.DB, order []int) (finished bool, err error) {
	r, all := s.newRun(db, schedule{}), s.jobs()
	r.queue = nil
	for _, i := range order {
		r.queue = append(r.queue, all[i])
	}
	if err := s.playOut(ctx, r, 0); err != nil || r.diagnosis != "" {
		return false, err
	}
	if _, err := r.storeOutside(ctx); err != nil {
		return false, err
	}
	rows, err := d.read(ctx, db.Pool, nil)
	d.endings = append(d.endings, endState{rows, r.sent})
	return err == nil, err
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
		return errors.New("with no fault at all, nothing that the default rule compares is changed, so it would prove nothing; " +
			"check that the handler commits and that the messages concern it, or write a rule\n\n" + tellStory(finished(r.story)) + "\nThe rule: " + d.says())
	}
	rows, err := d.read(ctx, r.db.Pool, r.newIDs)
	if !slices.ContainsFunc(d.endings, func(e endState) bool { return (e.sent || !r.sent) && slices.Equal(e.rows, rows) }) {
		r.expected, r.found = differing(d.endings[0].rows, rows)
		r.hint = hintAtHiddenIDs(r)
	}
	return err
}

// hintAtHiddenIDs explains rows that look alike in a report, although their ids differ.
func hintAtHiddenIDs(r *run) string {
	found := strings.Split(r.found, "\n")
	for i, row := range found[1:] {
		switch {
		case row != found[i]:
		case strings.HasPrefix(row, publishedTable):
			return `Messages that look alike here were published under different ids, so a receiver cannot tell that they are one. ` +
				`Derive the id from the cause. If the receiver has a business key, put "published.id" in Rule.Ignore.`
		case len(r.newIDs) > 0 && strings.Contains(row, r.newIDs[1]):
			return "A new id is shown here as the one that it replaced. If a table only lists the ids of handled messages, name it in Rule.Ignore."
		}
	}
	return ""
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
