package web_test

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/labstack/echo/v4"

	"example.com/bonuslab/shared/limits"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/web"
)

func status(router http.Handler, authorization string) int {
	request := httptest.NewRequest(http.MethodGet, "/", nil)
	answer := httptest.NewRecorder()
	request.Header.Set("Authorization", authorization)
	router.ServeHTTP(answer, request)
	return answer.Code
}

func TestWithNoTokenConfiguredEveryoneIsRefused(t *testing.T) {
	router := web.New(slog.Default())
	router.GET("/", func(echo.Context) error { return nil }, web.RequireToken(""))
	for _, authorization := range []string{"", "Bearer", "Bearer ", "Bearer x"} {
		Equal(t, authorization, status(router, authorization), http.StatusUnauthorized)
	}
}

func TestARequestPastTheLimitIsRefusedAtOnce(t *testing.T) {
	var entered, served sync.WaitGroup
	release := make(chan struct{})
	router := web.New(slog.Default())
	router.GET("/", func(echo.Context) error {
		entered.Done()
		<-release
		return nil
	}, web.Shed())
	entered.Add(limits.Requests)
	for range limits.Requests {
		served.Go(func() { status(router, "") })
	}
	entered.Wait()
	Equal(t, "one more", status(router, ""), http.StatusServiceUnavailable)
	close(release)
	served.Wait()
	entered.Add(1)
	Equal(t, "afterwards", status(router, ""), http.StatusOK)
}

func TestASlowClientIsCutOff(t *testing.T) {
	router := web.New(slog.Default())
	router.POST("/", web.Action(func(_ context.Context, in struct{}) (struct{}, error) { return in, nil }))
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	go func() { _ = web.Serve(t.Context(), listener, router) }()
	inHeader := Must(net.Dial("tcp", listener.Addr().String()))(t)
	inBody := Must(net.Dial("tcp", listener.Addr().String()))(t)
	Must(io.WriteString(inHeader, "POST / HTTP/1.1\r\n"))(t)
	Must(io.WriteString(inBody, "POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n{"))(t)
	Equal(t, "the answer to half a header", string(Must(io.ReadAll(inHeader))(t)), "")
	Contains(t, string(Must(io.ReadAll(inBody))(t)), "408", "did not arrive whole")
}
