package referrals

import (
	"context"

	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/service"
	"example.com/bonuslab/shared/web"
)

// User is the answer of GET /users/{user_id}.
type User struct {
	UserID  string `json:"user_id"`
	Rewards int    `json:"rewards"`
}

func addRoutes(s *service.Service) {
	getUser := func(ctx context.Context, id string) (User, error) {
		user, err := postgres.One[User](ctx, s.DB, `
			SELECT user_id, rewards FROM users WHERE user_id = $1 AND registered`, id)
		return user, problem.IfNoRows(err, "no user "+id)
	}
	s.Routes.GET("/users/:user_id", web.ForUser(getUser), s.Token)
}
