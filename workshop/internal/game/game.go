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
)

// Game remembers no player. A game is its level and its moves, so a link can hold one.
type Game struct {
	Levels []Level

	postgresURL string
	steppers    cache[*explore.Stepper]
	searches    cache[explore.Result]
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
	explore.Position
	Balance int  `json:"balance"`
	Settled bool `json:"settled"` // the message is acked, and nobody is at work
	Won     bool `json:"won"`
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

	stepper, err := g.steppers.get(level.Name, func() (*explore.Stepper, error) {
		return explore.NewStepper(ctx, g.postgresURL, level.subject())
	})
	if err != nil {
		return Board{}, err
	}
	position, err := stepper.Play(ctx, moves)
	if err != nil {
		return Board{}, err
	}
	balance, err := strconv.Atoi(position.Found)
	if err != nil {
		return Board{}, err
	}

	settled := position.Waiting == 0 && len(position.Next) == 0
	won := balance > bonus.WelcomeBonus || settled && balance < bonus.WelcomeBonus
	return Board{Position: position, Balance: balance, Settled: settled, Won: won}, nil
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
func (g *Game) Search(ctx context.Context, name string) (explore.Result, error) {
	level, err := g.find(name)
	if err != nil {
		return explore.Result{}, err
	}
	return g.searches.get(level.Name, func() (explore.Result, error) {
		return explore.Search(ctx, g.postgresURL, level.subject())
	})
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
