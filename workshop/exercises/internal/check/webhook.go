package check

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"path"
	"runtime"
	"strconv"
	"strings"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/lib/pq"

	"example.com/bonuslab/shared/clock"
	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/workshop/internal/answer/later"
)

// To give each consumer a real process, this program serves a check's handler as a webhook, which the explorer starts.

const webhookFlag = "--serve-check"

func webhookCommand(check int) []string { return []string{self(), webhookFlag, strconv.Itoa(check)} }

// serveIfWebhook returns at once, unless this program was started by webhookCommand.
func (e Exercise) serveIfWebhook() {
	if len(os.Args) != 3 || os.Args[1] != webhookFlag {
		return
	}
	check, _ := strconv.Atoi(os.Args[2])
	connector, err := pq.NewConnector(os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	db := sql.OpenDB(placingConnector{Connector: connector})
	db.SetMaxIdleConns(0) // the explorer cuts connections

	handle := e.Checks[check].Make().Handler(&explore.Process{DB: db})
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Getenv("PORT"), asWebhook(handle)))
}

func asWebhook(handle message.NoPublishHandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		defer func() {
			if cause := recover(); cause != nil {
				http.Error(w, fmt.Sprint("panic: ", cause), http.StatusInternalServerError)
			}
		}()

		sent, _ := http.ParseTime(request.Header.Get("Date")) // the explorer always sends one
		present := clock.Stopped(sent)
		later.Follow(present.Now)

		payload, _ := io.ReadAll(request.Body) // a part of one fails in the handler
		m := message.NewMessage("", payload)
		m.SetContext(clock.With(context.Background(), present))
		if err := handle(m); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	}
}

// placingConnector begins each statement with the comment that tells the explorer where it is written.
type placingConnector struct{ driver.Connector }

func (c placingConnector) Connect(ctx context.Context) (driver.Conn, error) {
	inner, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return placingConn{Conn: inner.(postgres.Conn)}, nil
}

type placingConn struct{ postgres.Conn }

func (c placingConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	return c.Conn.QueryContext(ctx, placeComment()+query, args)
}

func (c placingConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	return c.Conn.ExecContext(ctx, placeComment()+query, args)
}

// placeComment names the innermost caller that is the answer's, or bonus's own.
func placeComment() string {
	callers := make([]uintptr, 64)
	frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers)])
	for {
		f, more := frames.Next()
		if strings.HasPrefix(f.Function, "main.") || strings.HasPrefix(path.Base(f.Function), "bonus.") {
			return fmt.Sprintf("/* at %s:%d */ ", shortFile(f.File), f.Line)
		}
		if !more {
			return ""
		}
	}
}
