package idempotency

import (
	"context"
	"database/sql"
	"net/http"
	"net/url"

	"github.com/labstack/echo/v4"

	"example.com/bonuslab/internal/request"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/text"
	"example.com/bonuslab/shared/turns"
	"example.com/bonuslab/shared/web"
)

// Request is what the work of a [Route] gets.
type Request[In any] struct {
	ID     string            // the path's first parameter, if it has one
	Params map[string]string // all of them, by name, as web.Param reads them
	Key    string            // the Idempotency-Key
	Body   In
}

// Route serves a request that must take effect once, however often the client sends it:
//
//	s.Routes.POST("/cards/:id/redeem", idempotency.Route(s.DB, "redeem", web.Body[Order], redeem))
//
// The request needs an Idempotency-Key. read makes an In of it, and work then runs as under [Once], and is answered
// with 200. Keys belong to the name and the path's parameters, and are stored under both, so keep the name.
// Requests for one path take turns, so that those which wait for one lock cannot use up the connections.
// If the path's first parameter is a user's id, the answer is erased when that user is forgotten.
func Route[In, Out any](
	db *sql.DB, name string,
	read func(echo.Context) (In, error),
	work func(context.Context, *sql.Tx, Request[In]) (Out, error),
) echo.HandlerFunc {
	var lines turns.Turns
	return web.JSON(http.StatusOK, func(ctx context.Context, c echo.Context) (Out, error) {
		var none Out
		r, key, err := readRequest(c, name, read)
		if err != nil {
			return none, err
		}
		line := key.Scope
		if r.ID == "" { // nothing says that two such requests need one lock
			line = key.Value
		}
		return turns.Take(ctx, &lines, line, func(ctx context.Context) (Out, error) {
			return OnceAbout(ctx, db, key, r.Body, func(tx *sql.Tx) (Out, string, error) {
				result, err := work(request.With(ctx, key.requestID()), tx, r)
				return result, r.ID, err
			})
		})
	})
}

func readRequest[In any](c echo.Context, name string, read func(echo.Context) (In, error)) (Request[In], Key, error) {
	body, err := read(c)
	if err != nil {
		return Request[In]{}, Key{}, err
	}
	r := Request[In]{Body: body, Params: map[string]string{}}
	scope := name
	for i, parameter := range c.ParamNames() {
		value := web.Param(c, parameter)
		if value == "" {
			return Request[In]{}, Key{}, problem.Invalid(parameter + " is missing from the path")
		}
		if err := text.Check(parameter, value, limits.IDBytes); err != nil {
			return Request[In]{}, Key{}, problem.Invalid(err.Error())
		}
		r.Params[parameter] = value
		if i == 0 {
			r.ID = value
		}
		scope += " " + url.PathEscape(value)
	}

	key, err := FromHeader(c.Request().Header, scope)
	if err != nil {
		return Request[In]{}, Key{}, err
	}
	if key.Value == "" {
		return Request[In]{}, Key{},
			problem.Invalid("this request needs an Idempotency-Key header, so that a retry does not do it twice")
	}
	r.Key = key.Value
	return r, key, nil
}
