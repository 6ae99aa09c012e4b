package room

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"regexp"
	"strconv"
	"time"

	"github.com/labstack/echo/v4"

	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/web"
)

const cookie = "bonuslab-room"

// phoneFiles are the only files of the lab's page that the room serves.
// The others hold the answers and the teacher's notes.
var phoneFiles = []string{
	"phone/phone.js", "phone/phone.css", "style.css", "tally.css", "dom.js", "tally.js",
}

// joinPath matches whatever a person may type for a code, so that opening it tells a guesser nothing.
var joinPath = regexp.MustCompile(`^/+[^/]*/*$`)

// routes are all that the network can do: join, see its screen, vote and report.
func (r *Room) routes(page fs.FS) *echo.Echo {
	routes := web.New(slog.Default())
	routes.Use(r.guard)

	phonePage := echo.StaticFileHandler("phone/index.html", page)
	routes.RouteNotFound("/*", func(c echo.Context) error {
		if c.Request().Method == http.MethodGet && joinPath.MatchString(c.Request().URL.Path) {
			return phonePage(c) // which reads the code, and joins
		}
		return problem.NotFound("the room has no such page; open http://" + c.Request().Host +
			" and type the join code")
	})
	for _, name := range phoneFiles {
		routes.FileFS("/page/"+name, name, page)
	}

	routes.POST("/room/join", post(r.postJoin))
	routes.GET("/room/screen", r.getScreen)
	routes.POST("/room/vote", post(r.postVote))
	routes.POST(reportPath, post(r.postReport))
	return routes
}

type joinRequest struct {
	Code string `json:"code"`
}

func (r *Room) postJoin(c echo.Context, in joinRequest) (struct{}, error) {
	secret, err := r.join(sender(c), in.Code, secretOf(c))
	if err != nil {
		return struct{}{}, err
	}
	c.SetCookie(&http.Cookie{
		Name:     cookie,
		Value:    secret,
		Path:     "/room",
		MaxAge:   24 * 60 * 60,
		HttpOnly: true,
		SameSite: http.SameSiteStrictMode,
	})
	return struct{}{}, nil
}

func (r *Room) getScreen(c echo.Context) error {
	has, _ := strconv.ParseInt(c.QueryParam("has"), 10, 64) // 0 if the phone has no screen yet
	s, err := r.await(c.Request().Context(), secretOf(c), has)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, s)
}

func (r *Room) postVote(c echo.Context, a answer) (screen, error) {
	return r.cast(secretOf(c), a)
}

func (r *Room) postReport(c echo.Context, sent Report) (reported, error) {
	nickname, err := r.report(sender(c), sent)
	return reported{Nickname: nickname}, err
}

// post serves a function of a request and its body.
func post[In, Out any](act func(echo.Context, In) (Out, error)) echo.HandlerFunc {
	return web.JSON(http.StatusOK, func(_ context.Context, c echo.Context) (none Out, _ error) {
		in, err := web.Body[In](c)
		if err != nil {
			return none, err
		}
		return act(c, in)
	})
}

func secretOf(c echo.Context) string {
	found, err := c.Cookie(cookie)
	if err != nil {
		return ""
	}
	return found.Value
}

// sender goes by the connection, and by no header, since anyone can write those.
func sender(c echo.Context) netip.Addr { return host(c.Request().RemoteAddr) }

func host(remote string) netip.Addr {
	address, _ := netip.ParseAddrPort(remote) // a TCP connection always has one
	return address.Addr().Unmap()
}

func (r *Room) guard(next echo.HandlerFunc) echo.HandlerFunc {
	var otherSites http.CrossOriginProtection
	return func(c echo.Context) error {
		header := c.Response().Header()
		header.Set(echo.HeaderContentSecurityPolicy, "default-src 'self'; img-src data:; frame-ancestors 'none'")
		header.Set(echo.HeaderXContentTypeOptions, "nosniff")
		header.Set(echo.HeaderCacheControl, "no-store")

		if err := r.door.allowRequest(sender(c)); err != nil {
			return err
		}
		switch {
		case otherSites.Check(c.Request()) != nil:
			return problem.New(http.StatusForbidden, "the room takes votes only from its own page")
		case c.Request().ContentLength < 0:
			return problem.New(http.StatusLengthRequired, "a request must state the length of its body")
		case c.Request().ContentLength > bodyBytes:
			return refuse(http.StatusRequestEntityTooLarge, "the body is over the limit of %d bytes", bodyBytes)
		}
		return next(c)
	}
}

var tooManyConnections = fmt.Sprintf(
	"HTTP/1.0 503 Service Unavailable\r\n"+
		"Content-Type: application/problem+json\r\n\r\n"+
		`{"status": 503, "detail": "the room takes %d connections, and %d from one address; try again in a moment"}`,
	mostConnections, connectionsPerAddress)

// limitConnections is needed because the lanes, in this same process, need file descriptors too.
func (r *Room) limitConnections(conn net.Conn, state http.ConnState) {
	from := host(conn.RemoteAddr().String())
	switch state {
	case http.StateNew:
		if !r.door.countConnection(from, 1) {
			_, _ = io.WriteString(conn, tooManyConnections)
			_ = conn.Close()
		}
	case http.StateClosed:
		r.door.countConnection(from, -1)
	}
}

// Serve answers phones and exercises until ctx ends. page holds the files of the lab's page.
func (r *Room) Serve(ctx context.Context, listener net.Listener, page fs.FS) error {
	server := &http.Server{
		Handler:           r.routes(page),
		MaxHeaderBytes:    limits.HeaderBytes,
		ReadHeaderTimeout: limits.HeaderTime,
		ReadTimeout:       limits.RequestTime,
		WriteTimeout:      longestWait + limits.RequestTime,
		IdleTimeout:       10 * time.Second,
		ConnState:         r.limitConnections,
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
