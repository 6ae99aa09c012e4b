package explore

import (
	"cmp"
	"context"
	"database/sql"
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
		tables:    s.template.Tables,
		ignore:    s.Rule.Ignore,
		hasLedger: s.Ledger != nil,
		hasOutbox: s.forwardsOutbox(),
		from:      time.Now().Add(-slack),
		to:        s.deadline.Add(slack),
	}
	query, err := c.query()
	if err != nil {
		return nil, err
	}
	return &defaultRule{query: query, leftOut: append(c.leftOut, c.ignore...)}, nil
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
	if err != nil {
		return nil, err
	}
	original := strings.NewReplacer(newIDs...)
	for i := range rows {
		rows[i] = original.Replace(rows[i])
	}
	slices.Sort(rows)
	return rows, nil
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
		finished, err := d.learnOrder(ctx, s, db, usual)
		if err != nil {
			return "", err
		}
		if !finished {
			return "", nil // the search's first schedule tells why
		}
	}
	if first, second := differing(d.endings[0].rows, d.endings[1].rows); first != second {
		return fmt.Sprintf("two undisturbed runs ended differently.\nOne time:  %s\nThe next:  %s\n"+
			"If a column holds a time or a generated id, name it in Rule.Ignore", first, second), nil
	}
	d.idle = slices.Equal(d.endings[0].rows, before)

	others := s.allowedOrders(usual)[1:]
	if s.Send != nil {
		others = append(others, s.allowedOrders(usual[1:])...)
	}
	for _, order := range others {
		if _, err := d.learnOrder(ctx, s, db, order); err != nil {
			return "", err
		}
	}
	if d.dependsOnOrder() {
		s.note("The result depends on the order of the messages, and the default rule accepts every order's. " +
			"If only one is right, write a rule.")
	}
	return "", nil
}

// allowedOrders are those in which the bounds let some jobs be done. The given one comes first.
func (s *search) allowedOrders(jobs []int) [][]int {
	if s.Bounds.varies(Reorder) || s.Bounds.varies(Switch) {
		return permutations(jobs)
	}
	return [][]int{jobs}
}

func (d *defaultRule) dependsOnOrder() bool {
	usual := d.endings[0]
	return slices.ContainsFunc(d.endings, func(e endState) bool {
		return e.sent == usual.sent && !slices.Equal(e.rows, usual.rows)
	})
}

func (d *defaultRule) learnOrder(
	ctx context.Context, s *search, db *sandbox.DB, order []int,
) (finished bool, err error) {
	r := s.newRun(db, schedule{})
	jobs := r.queue
	r.queue = nil
	for _, i := range order {
		r.queue = append(r.queue, jobs[i])
	}
	if err := s.playOut(ctx, r, 0); err != nil {
		return false, err
	}
	if r.diagnosis != "" {
		return false, nil
	}

	if _, err := r.storeOutside(ctx); err != nil {
		return false, err
	}
	rows, err := d.read(ctx, db.Pool, nil)
	if err != nil {
		return false, err
	}
	d.endings = append(d.endings, endState{rows: rows, sent: r.sent})
	return true, nil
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
	if len(d.endings) == 0 {
		r.unrepeatable = "an undisturbed run failed one time, and not the next"
		return nil
	}
	if d.idle {
		return fmt.Errorf("with no fault at all, nothing that the default rule compares is changed, "+
			"so it would prove nothing; check that the handler commits and that the messages concern it, "+
			"or write a rule\n\n%s\nThe rule: %s", tellStory(finished(r.story)), d.says())
	}

	rows, err := d.read(ctx, r.db.Pool, r.newIDs)
	if err != nil {
		return err
	}
	for _, e := range d.endings {
		if (e.sent || !r.sent) && slices.Equal(e.rows, rows) {
			return nil
		}
	}
	r.expected, r.found = differing(d.endings[0].rows, rows)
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

// differing writes, for each of two states, the rows that the other does not have as often.
func differing(a, b []string) (inA, inB string) {
	surplus := map[string]int{} // of a over b
	for _, row := range a {
		surplus[row]++
	}
	for _, row := range b {
		surplus[row]--
	}

	write := func(rows []string) string {
		rows = slices.DeleteFunc(slices.Clone(rows), func(row string) bool { return surplus[row] == 0 })
		return cmp.Or(strings.Join(rows, "\n"), "no such row")
	}
	return write(a), write(b)
}
