// Package room lets the people in a room vote from their phones, and report how their exercises go.
//
// It is the only part of the lab that the network can reach. It keeps votes and reports in
// memory, and calls nothing: the lab tells it what the projector shows.
package room

import (
	"context"
	"crypto/rand"
	"maps"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"example.com/bonuslab/shared/problem"
)

// Room is safe for concurrent use.
type Room struct {
	door *door

	mu       sync.Mutex
	phones   map[string]*phone    // by the secret in its cookie
	boxes    map[topic]*ballotBox // the latest of each vote
	votes    int                  // how many have been begun
	box      *ballotBox           // of the vote that is shown; an empty one if there is none
	vote     *Vote                // as that box has it; replaced, never edited
	score    []Score              // replaced, never edited
	learners []*learner
	version  int64         // rises when every phone has something new to show
	changed  chan struct{} // closed, and replaced, at that moment
}

// phone is a browser that has joined. It has no name, so votes are anonymous.
type phone struct {
	cast int64 // answers that it has ever sent
}

// New returns an empty room with a fresh join code.
func New() *Room {
	version := time.Now().UnixMilli() // so that a page left open on an earlier room takes this one's screens for newer
	return &Room{
		door:    newDoor(),
		phones:  map[string]*phone{},
		box:     &ballotBox{},
		boxes:   map[topic]*ballotBox{},
		version: version,
		changed: make(chan struct{}),
	}
}

// Code is what a phone or an exercise must know to get in.
func (r *Room) Code() string { return r.door.code }

// Status is what the projector shows of the room.
type Status struct {
	Phones int   `json:"phones"`
	Voted  int   `json:"voted"` // phones that have answered every part or, once the vote is closed, any
	Vote   *Vote `json:"vote"`
}

// Status tells how many have voted, and until the vote is closed, not for what.
func (r *Room) Status() Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := Status{Phones: len(r.phones), Vote: r.vote}
	for _, answers := range r.box.answers {
		if r.vote != nil && r.vote.counts(answers) {
			s.Voted++
		}
	}
	return s
}

// screen is all that a phone shows. It keeps nothing itself, so a reload or a sleep loses nothing.
type screen struct {
	Version int64             `json:"version"` // of two screens, the later has the higher
	Vote    *Vote             `json:"vote"`
	Answers map[string]string `json:"answers"`
	Score   []Score           `json:"score"`
}

// screenOf adds two counts for its version, because a screen changes with the room, and with the phone's own answers.
func (r *Room) screenOf(p *phone) screen {
	return screen{Version: r.version + p.cast, Vote: r.vote, Answers: maps.Clone(r.box.answers[p]), Score: r.score}
}

var errNotJoined = problem.New(http.StatusUnauthorized, "join with the code on the projector first")

// join returns a phone's secret. One that has joined before keeps its own, and so its answers.
func (r *Room) join(from netip.Addr, code, secret string) (string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.phones[secret] != nil {
		return secret, nil
	}
	if err := r.door.checkCode(from, code); err != nil {
		return "", err
	}
	if err := r.door.takePlace(from); err != nil {
		return "", err
	}
	secret = rand.Text()
	r.phones[secret] = &phone{}
	return secret, nil
}

// longestWait is below the time after which proxies and phones give up on a silent request.
const longestWait = 20 * time.Second

// await returns a phone's screen once it differs from the version that the phone has, or after longestWait.
func (r *Room) await(ctx context.Context, secret string, has int64) (screen, error) {
	ctx, cancel := context.WithTimeout(ctx, longestWait)
	defer cancel()
	for {
		s, changed, err := r.look(secret)
		if err != nil || s.Version != has || ctx.Err() != nil {
			return s, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

func (r *Room) look(secret string) (_ screen, changed <-chan struct{}, _ error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.phones[secret]
	if p == nil {
		return screen{}, nil, errNotJoined
	}
	return r.screenOf(p), r.changed, nil
}

// announce wakes every phone. The caller holds the lock.
func (r *Room) announce() {
	r.version++
	close(r.changed)
	r.changed = make(chan struct{})
}
