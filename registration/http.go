package registration

import (
	"context"
	"database/sql"
	"errors"

	"github.com/labstack/echo/v4"

	"example.com/bonuslab/internal/turns"
	"example.com/bonuslab/shared/idempotency"
	"example.com/bonuslab/shared/outbox"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/variant"
	"example.com/bonuslab/shared/web"
)

type users struct {
	db      *sql.DB
	outbox  *outbox.Outbox
	variant variant.Variant
	turns   *turns.Turns // by mailbox
}

const registerScope = "register" // of an Idempotency-Key

func (u users) post(ctx context.Context, c echo.Context) (User, error) {
	form, err := web.Body[Form](c)
	if err != nil {
		return User{}, err
	}
	mailbox := mailboxKey(form.Email)
	if form, err = form.clean(); err != nil {
		return User{}, problem.Invalid(err.Error())
	}
	key, err := idempotency.FromHeader(c.Request().Header, registerScope)
	if err != nil {
		return User{}, err
	}
	defer u.outbox.Wake()
	user, err := turns.Take(ctx, u.turns, mailbox, func(ctx context.Context) (User, error) {
		return idempotency.Once(ctx, u.db, key, form, func(tx *sql.Tx) (User, error) { return u.register(ctx, tx, form, mailbox) })
	})
	// This check comes late, so that a retry still gets the answer that an older program stored.
	if _, refused := errors.AsType[unusable](err); refused {
		err = problem.Invalid(err.Error())
	}
	return user, err
}

func (u users) get(ctx context.Context, id string) (User, error) {
	user, err := postgres.One[User](ctx, u.db, `SELECT id, email, name, referral_code, registered_at FROM users WHERE id = $1`, id)
	return user, problem.IfNoRows(err, "no user "+id)
}
