package giftcards

import (
	"context"
	"database/sql"
	"net/http"

	"github.com/labstack/echo/v4"

	"example.com/bonuslab/shared/clock"
	"example.com/bonuslab/shared/idempotency"
	"example.com/bonuslab/shared/outbox"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/service"
	"example.com/bonuslab/shared/web"
)

func addRoutes(s *service.Service) {
	getCard := func(ctx context.Context, c echo.Context) (Card, error) {
		return cards.Load(ctx, s.DB, web.Param(c, "id"))
	}
	getEvents := func(ctx context.Context, c echo.Context, page web.Window) ([]CardEvent, error) {
		return cards.History(ctx, s.DB, web.Param(c, "id"), page.After, page.Limit)
	}
	versionOf := func(e CardEvent) int64 { return e.Version }

	s.Routes.GET("/cards/:id", web.JSON(http.StatusOK, getCard), s.Token)
	s.Routes.GET("/cards/:id/events", web.Paged(versionOf, getEvents), s.Token)
	s.Routes.POST("/cards/:id/redeem", idempotency.Route(s.DB, "redeem", web.Body[Order], redeem), s.Token)
	s.Routes.POST("/cards/:id/refund", idempotency.Route(s.DB, "refund", web.Body[Order], refund), s.Token)
}

// Order is the body of a redemption or a refund.
type Order struct {
	Amount int64 `json:"amount"`
}

var statuses = problem.Statuses{
	errBadAmount: http.StatusBadRequest,
	errNoCard:    http.StatusNotFound,
	errExpired:   http.StatusConflict,
	errTooMuch:   http.StatusConflict,
}

func redeem(ctx context.Context, tx *sql.Tx, r idempotency.Request[Order]) (Card, error) {
	card, _, err := cards.Update(ctx, tx, r.ID, func(c Card) ([]CardEvent, error) {
		return c.redeem(r.Body.Amount, clock.Now(ctx))
	})
	if err != nil {
		return Card{}, statuses.Answer(err)
	}
	return card, announce(ctx, tx, redeemedType, card, r.Body.Amount)
}

func refund(ctx context.Context, tx *sql.Tx, r idempotency.Request[Order]) (Card, error) {
	card, _, err := cards.Update(ctx, tx, r.ID, func(c Card) ([]CardEvent, error) {
		return c.refund(r.Body.Amount, clock.Now(ctx))
	})
	if err != nil {
		return Card{}, statuses.Answer(err)
	}
	return card, announce(ctx, tx, refundedType, card, r.Body.Amount)
}

func announce(ctx context.Context, tx *sql.Tx, messageType string, card Card, amount int64) error {
	return outbox.Send(ctx, tx, outbox.Message{
		Source:  source,
		Type:    messageType,
		Version: 1,
		Data:    CardUsed{CardID: card.ID, Amount: amount, Version: card.Version},
	})
}
