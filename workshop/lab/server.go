package lab

import (
	"context"
	"embed"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"

	"github.com/labstack/echo/v4"
	"golang.org/x/sync/errgroup"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/embeddedpg"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/web"
	"example.com/bonuslab/workshop/scenario"
)

//go:embed page
var page embed.FS

const queuedClicks = 8

// Listen refuses any address but loopback, because the page can kill processes.
func Listen(address string) (net.Listener, error) {
	if host, _, err := net.SplitHostPort(address); err != nil || !loopback(host) {
		return nil, problem.Invalid("--listen must be a loopback address such as 127.0.0.1:8080, because the lab can kill processes")
	}
	return net.Listen("tcp", address)
}

func loopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// Serve runs the lanes and the page until ctx ends.
func Serve(ctx context.Context, server *embeddedpg.Server, listener net.Listener) error {
	l := &lab{server: server, queue: make(chan request, queuedClicks)}
	if _, err := l.enqueue(ctx, request{Action: "reset"}); err != nil {
		return err
	}
	routes := web.New(slog.Default())
	routes.Use(onlyThisPage)
	routes.StaticFS("/", echo.MustSubFS(page, "page"))
	routes.StaticFS("/handlers/", bonus.Handlers)
	routes.GET("/scenarios", func(c echo.Context) error { return c.JSON(http.StatusOK, scenario.All()) })
	routes.GET("/state", web.Report(l.view))
	routes.GET("/why", web.JSON(http.StatusOK, func(ctx context.Context, c echo.Context) ([]explanation, error) {
		for _, lane := range l.look().lanes {
			if lane.label == c.QueryParam("lane") {
				return lane.explain(ctx)
			}
		}
		return nil, problem.NotFound("that lane is gone")
	}))
	routes.POST("/do", web.Action(l.enqueue))

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return l.work(ctx) })
	group.Go(func() error { return web.Serve(ctx, listener, routes) })
	return group.Wait()
}

func (l *lab) enqueue(_ context.Context, r request) (struct{}, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	select {
	case l.queue <- r:
		l.Pending++
		return struct{}{}, nil
	default:
		return struct{}{}, problem.New(http.StatusTooManyRequests, fmt.Sprintf("%d clicks are still waiting; this one was dropped", queuedClicks))
	}
}

// onlyThisPage refuses other sites, and other names that resolve to this machine.
func onlyThisPage(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		request := c.Request()
		origin := request.Header.Get(echo.HeaderOrigin)
		if !loopback((&url.URL{Host: request.Host}).Hostname()) || (origin != "" && origin != "http://"+request.Host) {
			return problem.New(http.StatusForbidden, "the lab answers only its own page, on a loopback address")
		}
		c.Response().Header().Set(echo.HeaderContentSecurityPolicy, "default-src 'self'; img-src data:; frame-ancestors 'none'")
		c.Response().Header().Set(echo.HeaderXContentTypeOptions, "nosniff")
		c.Response().Header().Set(echo.HeaderCacheControl, "no-store")
		return next(c)
	}
}
