package ledger

import (
	"context"
	"net/http"
	"strconv"

	"github.com/labstack/echo/v4"

	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/web"
)

func (l *Ledger) addRoutes() {
	admin, log := l.s.Admin, l.s.Log
	admin.GET("/status", web.Report(l.status))
	admin.GET("/evidence", web.Paged(func(e Evidence) int64 { return e.Number },
		func(ctx context.Context, c echo.Context, window web.Window) ([]Evidence, error) {
			return l.evidence(ctx, Selection{c.QueryParam("source"), c.QueryParam("id"), c.QueryParam("user")}, window)
		}))
	admin.GET("/parked", web.Paged(func(p Parked) int64 { return p.Number },
		func(ctx context.Context, _ echo.Context, window web.Window) ([]Parked, error) {
			return l.parked(ctx, window)
		}))
	admin.GET("/parked/:number", web.JSON(http.StatusOK, func(ctx context.Context, c echo.Context) (ParkedMessage, error) {
		number, err := strconv.ParseInt(c.Param("number"), 10, 64)
		if err != nil {
			return ParkedMessage{}, problem.Invalid("a parked item is named by its number")
		}
		return l.parkedMessage(ctx, number)
	}))
	admin.POST("/parked/discard", web.Action(l.discard))
	admin.POST("/parked/resolve", web.Action(l.resolve))
	admin.POST("/replay", web.Job(log, l.replay))
	admin.POST("/rewind", web.Action(l.rewind))
	admin.GET("/operations", web.Paged(func(o PastOperation) int64 { return o.Number },
		func(ctx context.Context, _ echo.Context, window web.Window) ([]PastOperation, error) {
			return l.operations(ctx, window)
		}))
	admin.GET("/projections", web.Report(l.projections))
	admin.POST("/projections/diff", web.Job(log, l.diff))
	admin.POST("/projections/switch", web.Job(log, l.switchTo))
}
