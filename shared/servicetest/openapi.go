package servicetest

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers/legacy"

	"example.com/bonuslab/shared/pgtest"
)

func init() {
	openapi3filter.RegisterBodyDecoder("application/x-ndjson", lastLine)
}

func lastLine(body io.Reader, _ http.Header, _ *openapi3.SchemaRef, _ openapi3filter.EncodingFn) (last any, err error) {
	for lines := json.NewDecoder(body); err == nil && lines.More(); {
		last = nil
		err = lines.Decode(&last)
	}
	return last, err
}

// description fetches a service's OpenAPI file. Without one, it is empty.
func description(address string) (*openapi3.T, error) {
	response, err := http.Get(address + "/openapi.yaml")
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNotFound {
		info := &openapi3.Info{Title: "none", Version: "0"}
		return &openapi3.T{OpenAPI: "3.0.3", Info: info, Paths: openapi3.NewPaths()}, nil
	}
	return openapi3.NewLoader().LoadFromIoReader(response.Body)
}

// validatingProxy fails the test for each answer that breaks the description.
func validatingProxy(t testing.TB, address string) (*httptest.Server, error) {
	doc, err := description(address)
	if err != nil {
		return nil, err
	}
	router, err := legacy.NewRouter(doc)
	if err != nil {
		return nil, err
	}
	proxy := httputil.NewSingleHostReverseProxy(pgtest.Must(url.Parse(address))(t))
	proxy.ModifyResponse = func(response *http.Response) error {
		route, _, _ := router.FindRoute(response.Request)
		if route == nil {
			return nil // CheckRoutes finds those that are missing
		}
		body, err := io.ReadAll(response.Body)
		if err != nil {
			return err
		}
		response.Body = io.NopCloser(bytes.NewReader(body))
		err = openapi3filter.ValidateResponse(response.Request.Context(), &openapi3filter.ResponseValidationInput{
			RequestValidationInput: &openapi3filter.RequestValidationInput{Request: response.Request, Route: route},
			Status:                 response.StatusCode, Header: response.Header, Body: io.NopCloser(bytes.NewReader(body)),
		})
		if err != nil {
			t.Errorf("the answer of %s breaks openapi.yaml: %v", route.Path, err)
		}
		return nil
	}
	return httptest.NewServer(withWholeBody(proxy)), nil
}

// withWholeBody reads a request before a proxy does. net/http closes the request's body when the
// answer begins, and a proxy that has yet to read its end then cuts a streamed answer short.
func withWholeBody(proxy http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		proxy.ServeHTTP(w, r)
	}
}

var (
	loggedRoute = regexp.MustCompile(`msg=route method=([A-Z]+) path=(\S+)`)
	parameter   = regexp.MustCompile(`:(\w+)`)
)

// CheckRoutes walks every route that the service has. Exactly the open ones,
// written like "GET /healthz", must answer without the token, and the OpenAPI
// file must list the same routes and say the same of them.
func (s *Service) CheckRoutes(open ...string) {
	t := s.t
	t.Helper()
	open = append(open, "GET /healthz", "GET /readyz", "GET /metrics", "GET /openapi.yaml", "GET /asyncapi.yaml")
	doc := pgtest.Must(description(s.URL))(t)
	routes := loggedRoute.FindAllStringSubmatch(s.Log(), -1)
	// A route's GET speaks for its HEAD.
	routes = slices.DeleteFunc(routes, func(route []string) bool { return route[1] == http.MethodHead })
	served := map[string]bool{}
	for _, route := range routes {
		method, path := route[1], route[2]
		isOpen := slices.Contains(open, method+" "+path)
		template := parameter.ReplaceAllString(path, "{$1}")
		served[method+" "+template] = true
		described := doc.Paths.Value(template)
		if described == nil || described.GetOperation(method) == nil {
			t.Fatalf("openapi.yaml lacks %s %s", method, path)
		}
		pgtest.Equal(t, path+" is open in openapi.yaml", described.GetOperation(method).Security != nil, isOpen)
		for _, header := range []string{"Accept: */*", "Authorization: Bearer wrong", "Authorization: Bearer "} {
			status, _ := s.Do(method, parameter.ReplaceAllString(path, "1"), "{}", header)
			pgtest.Equal(t, path+" answers with "+header, status != http.StatusUnauthorized, isOpen)
		}
	}
	for path, item := range doc.Paths.Map() {
		for method := range item.Operations() {
			if method != http.MethodHead && !served[method+" "+path] {
				t.Fatalf("openapi.yaml has %s %s, and the service does not", method, path)
			}
		}
	}
}
