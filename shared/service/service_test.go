package service_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"

	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/limits"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/service"
	"example.com/bonuslab/shared/web"
)

func TestMain(m *testing.M) {
	http.DefaultTransport.(*http.Transport).DisableKeepAlives = true
	Main(m)
}

// serve runs a service until the test ends, and returns its address and the result of Serve.
func serve(t *testing.T, d service.Definition) (string, <-chan error) {
	t.Parallel()
	config := service.Config{
		Connector:  Must(postgres.Connector(URL(t)))(t),
		Bus:        Must(bus.Open(t.Context(), bus.Config{URL: URL(t)}))(t),
		Listener:   Must(net.Listen("tcp", "127.0.0.1:0"))(t),
		AdminToken: "\ufeffsecret\r\n",
		Log:        slog.New(slog.DiscardHandler),
	}
	d.Name = "test"
	ended := make(chan error, 1)
	go func() {
		defer close(ended)
		ended <- d.Serve(t.Context(), config)
	}()
	t.Cleanup(func() { Check(t, errors.Join(<-ended, config.Bus.Close())) })
	return config.Listener.Addr().String(), ended
}

func answer(t *testing.T, method, url string) int {
	request := Must(http.NewRequest(method, "http://"+url, strings.NewReader("{}")))(t)
	request.Header.Set("Authorization", "Bearer secret")
	response, err := http.DefaultClient.Do(request)
	Check(t, err)
	Check(t, response.Body.Close())
	return response.StatusCode
}

func TestAWorkersFailureIsReturnedThoughAnotherOutlastsTheShutdown(t *testing.T) {
	_, ended := serve(t, service.Definition{Workers: []func(context.Context, *service.Service) error{
		func(context.Context, *service.Service) error { return errors.New("the cause") },
		func(context.Context, *service.Service) error {
			<-t.Context().Done()
			return nil
		},
	}})
	Refused(t, <-ended, "the cause")
}

func TestTheProbesAnswerHEADWhileThePoolIsBusy(t *testing.T) {
	address, _ := serve(t, service.Definition{Routes: func(s *service.Service) {
		for range limits.Connections {
			_, _ = s.DB.BeginTx(t.Context(), nil) // it ends with the test
		}
	}})
	for _, path := range []string{"/healthz", "/readyz", "/metrics"} {
		Equal(t, path, answer(t, http.MethodHead, address+path), http.StatusOK)
	}
}

func TestSlowUploadsKeepNobodyOut(t *testing.T) {
	address, _ := serve(t, service.Definition{Routes: func(s *service.Service) {
		s.Admin.POST("/echo", web.Action(func(_ context.Context, in struct{}) (struct{}, error) { return in, nil }))
	}})
	var slow []net.Conn
	for range limits.Requests + 8 {
		conn := Must(net.Dial("tcp", address))(t)
		defer conn.Close()
		Must(fmt.Fprint(conn, "POST /admin/echo HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer secret\r\n"+
			"Expect: 100-continue\r\nContent-Length: 9\r\n\r\n"))(t)
		Must(io.ReadFull(conn, make([]byte, len("HTTP/1.1 100 Continue\r\n\r\n"))))(t) // the service waits for the body
		slow = append(slow, conn)
	}
	Equal(t, "a probe", answer(t, http.MethodGet, address+"/healthz"), http.StatusOK)
	Equal(t, "a quick request, under a token from a file",
		answer(t, http.MethodPost, address+"/admin/echo"), http.StatusOK)
	Contains(t, string(Must(io.ReadAll(slow[0]))(t)), "408", "this was the slowest")
}
