package events

import "example.com/bonuslab/shared/strictjson"

// UserForgottenType names the event, and its topic. It is never pruned.
const UserForgottenType = "user.forgotten"

// UserForgotten is a fact: "this user has asked to be forgotten".
type UserForgotten struct {
	UserID string `json:"user_id"`
}

// Subject is the user.
func (e UserForgotten) Subject() string { return e.UserID }

// UserForgottenV1 reads {"user_id"}.
func UserForgottenV1(data []byte) (UserForgotten, error) {
	v1, err := strictjson.Object[UserForgotten](data)
	if err != nil {
		return UserForgotten{}, err
	}
	user, err := UserID("user_id", v1.UserID)
	return UserForgotten{UserID: user}, err
}
