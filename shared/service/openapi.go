package service

import (
	_ "embed"
	"net/http"
	"regexp"
	"sync"

	"github.com/labstack/echo/v4"

	"example.com/bonuslab/internal/openapi"
)

//go:embed openapi.yaml
var sharedRoutes []byte

var routeParameter = regexp.MustCompile(`:(\w+)`)

// OpenAPI serves a description of the service at /openapi.yaml. The file need only
// have the service's own routes: those of the ledger, the outbox and the probes are added.
func (s *Service) OpenAPI(yaml []byte) {
	whole := sync.OnceValue(func() []byte { // by the first request, every route is there
		has := map[string]bool{}
		for _, route := range s.Routes.Routes() {
			has[routeParameter.ReplaceAllString(route.Path, "{$1}")] = true
		}
		merged, err := openapi.Merge(yaml, sharedRoutes, has)
		if err != nil {
			s.Log.Warn("the OpenAPI file is served as it is, without the shared routes", "error", err)
			return yaml
		}
		return merged
	})
	s.Routes.GET("/openapi.yaml", func(c echo.Context) error { return c.Blob(http.StatusOK, "application/yaml", whole()) })
}
