// Package game is "You are the scheduler": a player steps, crashes and
// redelivers to two consumers on a real database, to make a handler fail.
package game

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/text"
	"example.com/bonuslab/workshop/internal/judge"
	"example.com/bonuslab/workshop/internal/story"
)

// Game remembers no player. A game is its level and its moves, so a link can hold one.
type Game struct {
	Levels []Level

	postgresURL string
	steppers    cache[*explore.Stepper]
	searches    cache[judge.Report]
}

// New makes no database yet. The caller closes the game.
func New(postgresURL string) (*Game, error) {
	levels, err := allLevels()
	if err != nil {
		return nil, err
	}
	return &Game{Levels: levels, postgresURL: postgresURL}, nil
}

// Close drops the databases.
func (g *Game) Close() (err error) {
	g.steppers.mu.Lock()
	defer g.steppers.mu.Unlock()
	for _, stepper := range g.steppers.values {
		err = errors.Join(err, stepper.Close())
	}
	return err
}

// Board is a position, as the game judges it.
type Board struct {
	Next    map[string]Place      `json:"next"` // by consumer; an idle one has none
	Last    map[string]story.Step `json:"last"` // by consumer
	Moves   []explore.Move        `json:"moves"`
	Waiting int                   `json:"waiting"` // messages on the bus
	Tables  []explore.TableRows   `json:"tables"`

	Balance int64 `json:"balance"`
	Settled bool  `json:"settled"` // the message is acked, and nobody is at work
	Won     bool  `json:"won"`

	story.Story // so far; that of a win has its harm marked, and says why
}

// Place is the step that a consumer stands before.
type Place struct {
	Kind string `json:"kind"`
	Line int    `json:"line"`
}

var actions = map[string]string{"d": "deliver", "r": "redeliver", "s": "step", "c": "crash"}

// Play makes moves that are written as in "ad-as-bc": consumer A gets a delivery and takes a step, and B crashes.
func (g *Game) Play(ctx context.Context, name, written string) (Board, error) {
	level, err := g.find(name)
	if err != nil {
		return Board{}, err
	}
	moves, err := parseMoves(written)
	if err != nil {
		return Board{}, err
	}

	stepper, err := g.stepper(ctx, level)
	if err != nil {
		return Board{}, err
	}
	position, err := stepper.Play(ctx, moves)
	if err != nil {
		return Board{}, err
	}
	return level.board(position)
}

func (g *Game) stepper(ctx context.Context, level Level) (*explore.Stepper, error) {
	return g.steppers.get(level.Name, func() (*explore.Stepper, error) {
		return explore.NewStepper(ctx, g.postgresURL, level.subject())
	})
}

func (l Level) board(p explore.Position) (Board, error) {
	balance, err := strconv.ParseInt(p.Found, 10, 64)
	if err != nil {
		return Board{}, err
	}
	b := Board{
		Next:    map[string]Place{},
		Last:    map[string]story.Step{},
		Moves:   p.Moves,
		Waiting: p.Waiting,
		Tables:  p.Tables,
		Balance: balance,
		Settled: p.Waiting == 0 && len(p.Next) == 0,
	}
	b.Won = balance > bonus.WelcomeBonus || b.Settled && balance < bonus.WelcomeBonus

	for consumer, next := range p.Next {
		b.Next[consumer] = Place{Kind: next.Kind, Line: next.Line}
	}
	for i, step := range p.Story {
		b.Last[step.Consumer] = l.setting().Word(p.Story[:i], step)
	}
	b.Story = l.setting().Tell(p.Story)
	if b.Won {
		b.Story = l.setting().TellWrong(p.Story, story.Wrong{User: "ann", Want: bonus.WelcomeBonus, Has: balance})
	}
	return b, nil
}

func parseMoves(written string) (moves []explore.Move, _ error) {
	isSeparator := func(r rune) bool { return r == '-' || r == ' ' }
	for move := range strings.FieldsFuncSeq(strings.ToLower(written), isSeparator) {
		action, ok := actions[move[1:]]
		if !ok {
			return nil, problem.Invalid(text.Quote(move) + " is no move; a link has moves such as ad-as-bc")
		}
		moves = append(moves, explore.Move{Consumer: strings.ToUpper(move[:1]), Action: action})
	}
	return moves, nil
}

// Search has the explorer play a level, with the moves that a player has.
func (g *Game) Search(ctx context.Context, name string) (judge.Report, error) {
	level, err := g.find(name)
	if err != nil {
		return judge.Report{}, err
	}
	return g.searches.get(level.Name, func() (judge.Report, error) { return g.search(ctx, level) })
}

func (g *Game) search(ctx context.Context, level Level) (judge.Report, error) {
	result, err := explore.Search(ctx, g.postgresURL, level.subject())
	if err != nil {
		return judge.Report{}, err
	}
	c := judge.Case{Setting: level.setting()}
	report := c.Of(result)
	if !report.Passed {
		return report, nil
	}

	stepper, err := g.stepper(ctx, level)
	if err != nil {
		return report, err
	}
	report.Story, err = c.WhyItHolds(ctx, stepper)
	return report, err
}

func (g *Game) find(name string) (Level, error) {
	i := slices.IndexFunc(g.Levels, func(l Level) bool { return strings.EqualFold(l.Name, strings.TrimSpace(name)) })
	if i < 0 {
		return Level{}, problem.NotFound("there is no level " + text.Quote(name))
	}
	return g.Levels[i], nil
}

// cache keeps what was made without an error.
type cache[T any] struct {
	mu     sync.Mutex
	values map[string]T
}

func (c *cache[T]) get(level string, build func() (T, error)) (T, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if value, made := c.values[level]; made {
		return value, nil
	}

	value, err := build()
	if err != nil {
		return value, err
	}
	if c.values == nil {
		c.values = map[string]T{}
	}
	c.values[level] = value
	return value, nil
}
