package ledger

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"example.com/bonuslab/internal/httpapi"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/retention"
)

// Admin serves /admin/…, which is what the operator's commands call, to the
// bearer of the token. With an empty token it refuses everyone.
func (l *Ledger) Admin(token string) http.Handler {
	mux := http.NewServeMux()
	for _, route := range slices.Concat(l.Routes(), l.routesWithoutBroker()) {
		mux.Handle(route.Method+" /admin"+route.Path, route.Handler)
	}
	mux.Handle("/", l.route("", "", refuse(httpapi.ErrNoRoute)).Handler)

	guarded := func(w http.ResponseWriter, r *http.Request) error {
		if err := httpapi.CheckToken(w, r, token); err != nil {
			return err
		}
		mux.ServeHTTP(w, r)
		return nil
	}
	return l.route("", "", guarded).Handler
}

// routesWithoutBroker stand in for those of a service, which can also ask its bus.
func (l *Ledger) routesWithoutBroker() []Route {
	overview := func(ctx context.Context) (Overview, error) { return l.Overview(ctx, nil) }
	noHoles := problem.Conflict("this ledger cannot see its broker, and so knows of no holes")
	noRewind := problem.Conflict("this ledger does not control its broker; " +
		"rewind with the broker's own tools, or replay the messages that the ledger has kept")
	return []Route{
		l.route("GET", "/status", httpapi.Report(overview)),
		l.route("POST", "/prune", httpapi.Job(l.config.Log, retention.Job(l.db, RecordOperation, l.Prune))),
		l.route("POST", "/holes/clear", refuse(noHoles)),
		l.route("POST", "/rewind", refuse(noRewind)),
	}
}

// Route is one route of the admin API. Its path is below /admin.
type Route struct {
	Method, Path string
	Handler      http.Handler
}

// Routes is Admin in parts, for a service with its own HTTP router. They check
// no token, and leave out /status, /prune, /rewind and /holes/clear, which are about the broker too.
func (l *Ledger) Routes() []Route {
	log := l.config.Log
	return []Route{
		l.route("GET", "/evidence", httpapi.JSON(l.evidencePage)),
		l.route("GET", "/parked", httpapi.Paged(func(p Parked) int64 { return p.Number }, l.parked)),
		l.route("GET", "/parked/{number}", httpapi.JSON(l.parkedInPath)),
		l.route("POST", "/parked/discard", httpapi.Action(l.discard)),
		l.route("POST", "/parked/resolve", httpapi.Action(l.resolve)),
		l.route("GET", "/parked-summary", httpapi.JSON(l.parkedSummary)),
		l.route("POST", "/parked/decide", httpapi.Job(log, l.decideParked)),
		l.route("POST", "/retry", httpapi.Job(log, l.retryNow)),
		l.route("POST", "/retire", httpapi.Action(l.retire)),
		l.route("POST", "/replay", httpapi.Job(log, l.replay)),
		l.route("GET", "/operations", httpapi.Paged(func(o PastOperation) int64 { return o.Number }, l.operations)),
		l.route("GET", "/projections", httpapi.Report(l.projections)),
		l.route("POST", "/projections/diff", httpapi.Job(log, l.diff)),
		l.route("POST", "/projections/switch", httpapi.Job(log, l.switchTo)),
	}
}

func (l *Ledger) parkedInPath(ctx context.Context, r *http.Request) (ParkedMessage, error) {
	_, typed, _ := strings.Cut(r.URL.Path, "/parked/") // whichever HTTP router has matched it
	number, err := strconv.ParseInt(typed, 10, 64)
	if err != nil {
		return ParkedMessage{}, problem.Invalid("a parked item is named by its number")
	}
	return l.parkedMessage(ctx, number)
}

func (l *Ledger) route(method, path string, serve httpapi.Handler) Route {
	handle := func(w http.ResponseWriter, r *http.Request) {
		if err := serve(w, r); err != nil {
			httpapi.Fail(w, l.config.Log, "/admin"+path, err)
		}
	}
	return Route{Method: method, Path: path, Handler: http.HandlerFunc(handle)}
}

func refuse(err error) httpapi.Handler {
	return func(http.ResponseWriter, *http.Request) error { return err }
}
