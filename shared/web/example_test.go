package web_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"

	"github.com/labstack/echo/v4"

	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/web"
)

// A route is a function that returns its answer, and the client gets a refusal back as an error.
func Example() {
	balance := func(_ context.Context, c echo.Context) (int, error) {
		if web.Param(c, "name") != "ada" {
			return 0, problem.NotFound("there is no such account")
		}
		return 50, nil
	}
	routes := web.New(slog.Default())
	routes.GET("/balances/:name", web.JSON(http.StatusOK, balance), web.RequireToken("secret"))
	server := httptest.NewServer(routes)
	defer server.Close()

	client := web.Client{URL: server.URL, Token: "secret"}
	fmt.Println(web.Get[int](context.Background(), client, "/balances/ada"))
	_, err := web.Get[int](context.Background(), client, "/balances/bob")
	fmt.Println(web.HasStatus(err, http.StatusNotFound))
	// Output:
	// 50 <nil>
	// true
}
