package referrals

import (
	"context"
	_ "embed"

	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/service"
	"example.com/bonuslab/shared/web"
)

//go:embed openapi.yaml
var openAPI []byte

// User is the answer of GET /users/{user_id}.
type User struct {
	UserID  string `json:"user_id"`
	Rewards int    `json:"rewards"`
}

func addRoutes(s *service.Service) {
	s.OpenAPI(openAPI)
	s.Routes.GET("/users/:user_id", web.ForUser(func(ctx context.Context, user string) (User, error) {
		found, err := postgres.One[User](ctx, s.DB, `SELECT user_id, rewards FROM users WHERE user_id = $1 AND registered`, user)
		return found, problem.IfNoRows(err, "no user "+user)
	}), s.Token)
}
