package registration

import (
	"context"
	"database/sql"
	"errors"
	"net/http"

	"github.com/labstack/echo/v4"

	"example.com/bonuslab/shared/idempotency"
	"example.com/bonuslab/shared/outbox"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/service"
	"example.com/bonuslab/shared/turns"
	"example.com/bonuslab/shared/variant"
	"example.com/bonuslab/shared/web"
)

func (o Options) addRoutes(s *service.Service) {
	u := users{db: s.DB, outbox: s.Outbox, variant: o.Variant, turns: &turns.Turns{}}

	s.Routes.POST("/users", web.JSON(http.StatusCreated, u.post))
	s.Routes.GET("/users/:id", web.ForUser(u.get), s.Token)
	s.Admin.POST("/announce", web.Job(s.Log, u.announce))
}

type users struct {
	db      *sql.DB
	outbox  *outbox.Outbox
	variant variant.Variant
	turns   *turns.Turns // by mailbox
}

const registerScope = "register" // of an Idempotency-Key

func (u users) post(ctx context.Context, c echo.Context) (User, error) {
	typed, err := web.Body[Form](c)
	if err != nil {
		return User{}, err
	}
	form, err := typed.clean()
	if err != nil {
		return User{}, problem.Invalid(err.Error())
	}
	key, err := idempotency.FromHeader(c.Request().Header, registerScope)
	if err != nil {
		return User{}, err
	}
	// Requests for one mailbox take turns, so that those which wait for its lock cannot use up the connections.
	return turns.Take(ctx, u.turns, mailboxKey(form.Email), func(ctx context.Context) (User, error) {
		return u.registerOnce(ctx, key, form)
	})
}

// registerOnce gives a client that repeats its key the first answer again.
// That answer is stored under the id of the user whom it is about, to be forgotten with them.
func (u users) registerOnce(ctx context.Context, key idempotency.Key, form Form) (User, error) {
	return idempotency.OnceAbout(ctx, u.db, key, form, func(tx *sql.Tx) (_ User, about string, _ error) {
		user, err := u.register(ctx, tx, form)
		if errors.Is(err, errTaken) {
			return refuse(ctx, tx, form)
		}
		return user, user.ID, err
	})
}

// refuse names the user who has the address, so that the stored refusal is forgotten with them.
func refuse(ctx context.Context, tx *sql.Tx, form Form) (_ User, owner string, _ error) {
	owner, err := postgres.One[string](ctx, tx, `
		SELECT coalesce(min(id::text), '') FROM users WHERE email = $1 OR coalesce(mailbox, email) = $2`,
		form.Email, mailboxKey(form.Email))
	if err != nil {
		return User{}, "", err
	}
	return User{}, owner, errTaken
}

func (u users) get(ctx context.Context, id string) (User, error) {
	user, err := postgres.One[User](ctx, u.db, `
		SELECT id, email, name, referral_code, registered_at FROM users WHERE id = $1`, id)
	return user, problem.IfNoRows(err, "no user "+id)
}
