package retention

import (
	"fmt"
	"strings"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/problem"
)

// Forget asks a service to remove what it holds about a person, but for the bare id.
type Forget struct {
	User              string  `json:"user" required:"" placeholder:"ID" help:"The user's id."`
	Items             []int64 `json:"items,omitempty" name:"item" env:"-" placeholder:"N" help:"A doubtful item that is about this user, to erase too. May be repeated."`
	operation.Request `embed:""`
}

// Forgotten is the result of a Forget. It counts what this run has erased.
type Forgotten struct {
	User        string `json:"user"`
	Rows        int64  `json:"rows"` // in the service's own database
	BusMessages int64  `json:"bus_messages"`

	// Doubtful has the numbers of parked items that nobody can read, and that mention the user. They are kept.
	Doubtful []int64 `json:"doubtful,omitempty"`

	// Unread counts the messages that stay on the bus, because other groups
	// have yet to read them and registration has not forgotten the user.
	Unread int64 `json:"unread,omitzero"`

	// Groups is nil unless the service has published user.forgotten, as registration does.
	Groups []Group `json:"groups,omitzero"`

	// Unsent says that user.forgotten has yet to reach the bus, so no group can have read it.
	Unsent bool `json:"unsent,omitzero"`
}

// Group is one service's standing with a user.forgotten.
type Group struct {
	Name       string `json:"name"`
	Read       bool   `json:"read"`
	Subscribed bool   `json:"subscribed"` // false if it has never looked for that event
}

// Begin checks the request, and returns the user's id in lower case with the operation.
func (f Forget) Begin() (user string, op operation.Operation, err error) {
	user, err = events.UserID("user", strings.TrimSpace(f.User))
	if err != nil {
		return "", op, problem.Invalid(err.Error())
	}
	detail := "user " + user
	if len(f.Items) > 0 {
		detail += fmt.Sprint(", with the doubtful items ", f.Items)
	}
	op, err = f.Request.Begin("forget", detail)
	return user, op, err
}
