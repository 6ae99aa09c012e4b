package service

import (
	_ "embed"
	"net/http"
	"regexp"
	"sync"

	"github.com/labstack/echo/v4"
)

//go:embed openapi.yaml
var sharedRoutes []byte

// Describe adds the paths of another OpenAPI file to the definition's. Call it from Definition.Routes.
func (s *Service) Describe(openAPI []byte) { s.descriptions = append(s.descriptions, openAPI) }

// addOpenAPI serves the definition's file, together with the description of the shared routes.
func (s *Service) addOpenAPI() {
	s.Describe(sharedRoutes)
	whole := sync.OnceValue(s.wholeOpenAPI)
	s.Routes.GET("/openapi.yaml", func(c echo.Context) error {
		return c.Blob(http.StatusOK, "application/yaml", whole())
	})
}

var routeParameter = regexp.MustCompile(`:(\w+)`)

func (s *Service) wholeOpenAPI() []byte {
	served := map[string]bool{}
	for _, route := range s.Routes.Routes() {
		served[routeParameter.ReplaceAllString(route.Path, "{$1}")] = true
	}
	whole := s.definition.OpenAPI
	for _, description := range s.descriptions {
		merged, err := mergeOpenAPI(whole, description, served)
		if err != nil {
			s.Log.Warn("the OpenAPI file is served as it is, without the shared routes", "error", err)
			return s.definition.OpenAPI
		}
		whole = merged
	}
	return whole
}
