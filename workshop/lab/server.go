package lab

import (
	"context"
	"embed"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/labstack/echo/v4"
	"golang.org/x/sync/errgroup"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/embeddedpg"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/variant"
	"example.com/bonuslab/shared/web"
	"example.com/bonuslab/workshop/internal/game"
	"example.com/bonuslab/workshop/internal/judge"
	"example.com/bonuslab/workshop/scenario"
)

//go:embed page
var embedded embed.FS

var page = echo.MustSubFS(embedded, "page")

// Listen refuses any address but loopback, because the page can kill processes.
func Listen(address string) (net.Listener, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil || !loopback(host) {
		return nil, problem.Invalid(
			"--listen must be a loopback address such as 127.0.0.1:8080, because the lab can kill processes")
	}
	return net.Listen("tcp", address)
}

func loopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// Options are what a lab may be told.
type Options struct {
	// Handler is the file that your lane runs, from the start. Without one,
	// the lane waits to be switched on, and then runs the file of exercise 1.
	Handler string

	// Room, if set, is where phones and exercises reach the room. It may be on any
	// address, because it can only join, vote, report and show results.
	Room net.Listener

	// Invited, if set, is told the links into the room, the likeliest first.
	Invited func(links []string)
}

// Serve runs the lanes and the page until ctx ends.
func (o Options) Serve(ctx context.Context, server *embeddedpg.Server, listener net.Listener) error {
	l := newLab(server)
	l.roomListener = o.Room
	if _, err := l.take(ctx, request{Action: "reset"}); err != nil {
		return err
	}
	scheduler, err := game.New(server.AdminURL())
	if err != nil {
		return err
	}

	group, ctx := errgroup.WithContext(ctx)
	file, err := findHandler(o.Handler)
	l.Yours = yours{On: o.Handler != "", File: file.name}
	if err != nil {
		l.Yours.Status = absent
		l.Yours.Problem = err.Error()
	} else {
		group.Go(func() error { return l.runYours(ctx, file) })
	}

	if o.Room != nil {
		group.Go(func() error { return l.room.Serve(ctx, o.Room, page) })
		if o.Invited != nil {
			o.Invited(l.links())
		}
	}

	group.Go(func() error { return l.work(ctx) })
	group.Go(func() error { return web.Serve(ctx, listener, l.routes(ctx, scheduler)) })
	return errors.Join(group.Wait(), scheduler.Close())
}

func (l *lab) routes(serving context.Context, scheduler *game.Game) *echo.Echo {
	routes := web.New(slog.Default())
	routes.Use(onlyThisPage)
	routes.StaticFS("/", page)
	routes.StaticFS("/handlers/", bonus.Handlers)
	routes.GET("/scenarios", func(c echo.Context) error { return c.JSON(http.StatusOK, scenario.All()) })
	routes.GET("/state", web.Report(l.view))
	routes.GET("/taught", web.Report(taught))
	routes.POST("/do", web.Action(l.take))
	if l.roomListener != nil {
		l.teachersRoutes(routes.Group("/room"))
	}

	gameRoutes(serving, routes, scheduler)

	searches := variantSearches(serving, l.server.AdminURL())
	routes.GET("/explore", web.JSON(http.StatusOK, func(_ context.Context, c echo.Context) (judge.Report, error) {
		search := searches[variant.Variant(c.QueryParam("variant"))]
		if search == nil {
			return judge.Report{}, problem.NotFound("there is no such variant; choose from " + variant.Names())
		}
		return search()
	}), patient)
	return routes
}

func gameRoutes(serving context.Context, routes *echo.Echo, scheduler *game.Game) {
	type position struct {
		Level string `json:"level"`
		Moves string `json:"moves"`
	}
	routes.GET("/game", func(c echo.Context) error { return c.JSON(http.StatusOK, scheduler.Levels) })
	routes.POST("/game/play", web.Action(func(ctx context.Context, p position) (game.Board, error) {
		return scheduler.Play(ctx, p.Level, p.Moves)
	}))
	routes.POST("/game/search", web.Action(func(_ context.Context, p position) (judge.Report, error) {
		// The search outlives a request that gives up, so that the next one finds the result.
		return scheduler.Search(serving, p.Level)
	}), patient)
}

// patient gives a search as long to answer as the page waits for it.
func patient(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		response := http.NewResponseController(c.Response().Writer)
		err := response.SetWriteDeadline(time.Now().Add(2 * time.Minute))
		return errors.Join(err, next(c))
	}
}

// onlyThisPage refuses other sites, and other names that resolve to this machine.
func onlyThisPage(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		request := c.Request()
		host := (&url.URL{Host: request.Host}).Hostname()
		origin := request.Header.Get(echo.HeaderOrigin)
		otherSite := origin != "" && origin != "http://"+request.Host
		if !loopback(host) || otherSite {
			return problem.New(http.StatusForbidden, "the lab answers only its own page, on a loopback address")
		}

		header := c.Response().Header()
		header.Set(echo.HeaderContentSecurityPolicy, "default-src 'self'; img-src data:; frame-ancestors 'none'")
		header.Set(echo.HeaderXContentTypeOptions, "nosniff")
		header.Set(echo.HeaderCacheControl, "no-store")
		return next(c)
	}
}
