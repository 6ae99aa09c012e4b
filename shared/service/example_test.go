package service_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"sync"

	"github.com/labstack/echo/v4"

	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/embeddedpg"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/service"
	"example.com/bonuslab/shared/web"
)

var greeter = service.Definition{
	Name: "greeter",
	Routes: func(s *service.Service) {
		greet := func(_ context.Context, c echo.Context) (string, error) {
			return "Hello, " + web.Param(c, "name"), nil
		}
		s.Routes.GET("/greetings/:name", web.JSON(http.StatusOK, greet))
	},
}

// A program calls service.Main(greeter), which takes all of this from flags. A test uses the package servicetest.
func Example() {
	ctx, stop := context.WithCancel(context.Background())
	server, err := embeddedpg.Start(ctx, embeddedpg.Options{}) // or a PostgreSQL of your own
	check(err)
	defer server.Close()
	connector, err := postgres.Connector(server.AdminURL())
	check(err)
	b, err := bus.Open(ctx, bus.Config{URL: server.AdminURL()})
	check(err)
	defer b.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	defer listener.Close()

	config := service.Config{Connector: connector, Bus: b, Listener: listener, Log: slog.New(slog.DiscardHandler)}
	var serving sync.WaitGroup
	serving.Go(func() { check(greeter.Serve(ctx, config)) })

	greeting, err := web.Get[string](ctx, web.Client{URL: "http://" + listener.Addr().String()}, "/greetings/Ada")
	check(err)
	fmt.Println(greeting)
	stop()
	serving.Wait()
	// Output: Hello, Ada
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}
