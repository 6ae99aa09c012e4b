package room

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
