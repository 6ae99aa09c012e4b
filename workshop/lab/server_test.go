package lab_test

import (
	"cmp"
	"net/http"
	"strings"
	"testing"

	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/web"
	"example.com/bonuslab/workshop/lab"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/scenario"
)

func TestMain(m *testing.M) {
	process.Main(scenario.Plugs())
	Main(m)
}

func serve(t *testing.T, options lab.Options) string {
	listener := Must(lab.Listen("127.0.0.1:0"))(t)
	server := Server(t)
	ended := make(chan error)
	go func() { ended <- options.Serve(t.Context(), server, listener) }()
	t.Cleanup(func() {
		Check(t, <-ended)
		http.DefaultClient.CloseIdleConnections()
	})
	return "http://" + listener.Addr().String()
}

func TestOtherOriginsHostsAndAddressesAreRefused(t *testing.T) {
	_, err := lab.Listen(":0")
	Refused(t, err, "loopback")
	url := serve(t, lab.Options{})
	for _, c := range []struct {
		host, origin string
		status       int
	}{
		{"", url, 200},
		{"", "http://elsewhere.example", 403},
		{"", "null", 403},
		{"elsewhere.example", "", 403},
	} {
		request := Must(http.NewRequest(http.MethodPost, url+"/do", strings.NewReader(`{"action":"register"}`)))(t)
		request.Host = cmp.Or(c.host, request.Host)
		request.Header.Set("Origin", c.origin)
		response, err := http.DefaultClient.Do(request)
		Check(t, err)
		Check(t, response.Body.Close())
		Equal(t, c.host+c.origin, response.StatusCode, c.status)
	}
}

func TestYourLaneSaysThatItNeedsGo(t *testing.T) {
	Server(t) // while PostgreSQL is still on the PATH
	t.Setenv("PATH", "")
	client := web.Client{URL: serve(t, lab.Options{})}
	state := Must(web.Get[struct{ Yours struct{ Problem string } }](t.Context(), client, "/state"))(t)
	Contains(t, state.Yours.Problem, "go is not on the PATH")
}
