package explore

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/text"
)

// Stepper lets a person be the scheduler. It keeps nothing between two calls:
// each plays its moves from the start, on a database of the stepper's own.
type Stepper struct {
	mu     sync.Mutex
	search *search
}

// Move is one thing that the scheduler does to one consumer.
type Move struct {
	Consumer string `json:"consumer"` // A, B or C

	// Action is "step", "crash", "deliver" for the first message that waits or, if
	// none does, "redeliver" for the one that was first delivered last.
	// "resend" is the same under a new id, unless the bounds are without that fault.
	Action string `json:"action"`
}

// Position is where some moves have led.
type Position struct {
	Story []Step `json:"story"`

	// Next is, by consumer, the step that it stands before or waits in. An idle one has none.
	Next map[string]Step `json:"next"`

	Moves   []Move      `json:"moves"`   // that can be made now
	Waiting int         `json:"waiting"` // messages that the broker has yet to deliver
	Tables  []TableRows `json:"tables"`

	// Found is what the rule finds. It is final only if nothing waits and every consumer is idle.
	Found string `json:"found"`

	Diagnosis string `json:"diagnosis,omitempty"`
}

// TableRows is what is committed in one table. The columns of a row are joined as for a rule.
type TableRows struct {
	Name    string   `json:"name"`
	Columns []string `json:"columns"`
	Rows    []string `json:"rows"`
}

const mostMoves = 200

// NewStepper prepares a subject as [Search] does. The caller closes it.
func NewStepper(ctx context.Context, postgresURL string, subject Subject) (*Stepper, error) {
	if subject.Rule.isDefault() {
		return nil, problem.Invalid("a stepper needs a rule with SQL or Go")
	}
	s, err := open(ctx, postgresURL, subject)
	if err != nil {
		return nil, err
	}
	return &Stepper{search: s}, nil
}

// Close drops the stepper's databases.
func (s *Stepper) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.search.close()
}

// Play makes the moves, of which there may be 200. It refuses one that cannot be made.
func (s *Stepper) Play(ctx context.Context, moves []Move) (Position, error) {
	if len(moves) > mostMoves {
		detail := fmt.Sprintf("%d moves are more than the limit of %d; start again", len(moves), mostMoves)
		return Position{}, problem.Invalid(detail)
	}
	s.mu.Lock()
	defer s.mu.Unlock()

	r := s.search.newRun(s.search.databases[0], schedule{}, manner{telling: true, fresh: true})
	if err := s.search.reset(context.WithoutCancel(ctx), r.db); err != nil {
		return Position{}, err
	}
	defer r.awaitJobs()
	defer r.stopProcesses()

	for i, wanted := range moves {
		offered, internal := r.movesByHand()
		found := slices.Index(offered, wanted)
		if found < 0 {
			name := text.Quote(wanted.Action + " " + wanted.Consumer)
			return Position{}, problem.Invalid(fmt.Sprintf("move %d, %s, cannot be made there", i+1, name))
		}
		if err := r.make(ctx, internal[found]); err != nil {
			return Position{}, err
		}
		if err := r.settle(ctx); err != nil {
			return Position{}, err
		}
	}
	return r.position(ctx)
}

// movesByHand lists each move twice: as a person names it, and as the run makes it.
// Unlike options, it leaves none out for coming to the same as another.
func (r *run) movesByHand() (offered []Move, internal []move) {
	offered = []Move{}
	if r.diagnosis != nil {
		return offered, nil
	}

	for i, c := range r.consumers {
		offer := func(name string, a action, n int) {
			offered = append(offered, Move{Consumer: consumerName(i), Action: name})
			internal = append(internal, newMove(i, a, n))
		}
		switch {
		case c.canMove():
			offer("step", goOn, 0)
			offer("crash", crash, 0)
		case c.hasJob():
			offer("crash", crash, 0)
		case len(r.queue) > 0:
			offer("deliver", take, 0)
		case len(r.begun) > 0:
			last := r.begun[len(r.begun)-1]
			offer("redeliver", repeat, last)
			if last > 0 && r.inputs[last-1].mayRenew() && r.search.Bounds.varies(NewID) {
				offer("resend", repeatNewID, last)
			}
		}
	}
	return offered, internal
}

func (r *run) position(ctx context.Context) (p Position, err error) {
	p = Position{Story: r.search.finished(r.story), Next: map[string]Step{}, Waiting: len(r.queue)}
	if r.diagnosis != nil {
		p.Diagnosis = r.diagnosis.says
	}
	p.Moves, _ = r.movesByHand()
	for i, c := range r.consumers {
		if c.stop != nil {
			next := r.search.finishedStep(c.stop.Step)
			next.Consumer = consumerName(i)
			next.WaitsFor = c.waitsFor
			p.Next[next.Consumer] = next
		}
	}

	p.Tables, err = r.committedRows(ctx)
	if err != nil {
		return p, err
	}
	state, err := r.storeOutside(ctx)
	if err != nil {
		return p, err
	}
	p.Found, err = r.search.Rule.find(ctx, state)
	return p, err
}

// committedRows reads the subject's own tables.
func (r *run) committedRows(ctx context.Context) ([]TableRows, error) {
	var all []TableRows
	for _, table := range r.search.template.Tables {
		if table.IsExplorers() {
			continue
		}
		rows, err := queryText(ctx, r.db.Pool, `SELECT * FROM `+table.Name+` t ORDER BY t::text`)
		if err != nil {
			return nil, err
		}

		shown := TableRows{Name: table.ShortName, Rows: []string{}}
		for _, column := range table.Columns {
			shown.Columns = append(shown.Columns, column.Name)
		}
		if rows != "" {
			shown.Rows = strings.Split(rows, "\n")
		}
		all = append(all, shown)
	}
	return all, nil
}
