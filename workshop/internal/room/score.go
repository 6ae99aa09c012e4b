package room

import "slices"

// Score is how a lane has done under the room's attacks.
type Score struct {
	Lane   string  `json:"lane"`
	Rounds []Round `json:"rounds"`
}

// Round is one attack on one lane.
type Round struct {
	Fault    string `json:"fault"`
	Survived bool   `json:"survived"`
}

// AddRounds adds to the score of each lane that is named.
func (r *Room) AddRounds(played []Score) {
	r.announce(func() {
		score := slices.Clone(r.score)
		for _, s := range played {
			if i := slices.IndexFunc(score, func(old Score) bool { return old.Lane == s.Lane }); i >= 0 {
				score[i].Rounds = slices.Concat(score[i].Rounds, s.Rounds)
			} else {
				score = append(score, s)
			}
		}
		r.score = score
	})
}

// ResetScore forgets every round.
func (r *Room) ResetScore() { r.announce(func() { r.score = nil }) }
