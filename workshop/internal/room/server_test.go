package room

import (
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"testing"

	. "example.com/bonuslab/shared/pgtest"
)

func serve(t *testing.T) (*Room, Link) {
	r := New()
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	ended := make(chan error)
	go func() { ended <- r.Serve(t.Context(), listener, os.DirFS("../../lab/page")) }()
	t.Cleanup(func() { Check(t, <-ended) })
	return r, r.Links(listener)[0]
}

func TestTheNetworkCanOnlyJoinVoteReportAndSeeItsScreen(t *testing.T) {
	_, link := serve(t)
	join := `{"code":"` + link.Code + `"}`
	for _, c := range []struct {
		method, path, body, origin string
		status                     int
	}{
		{"GET", "/" + link.Code, "", "", 200},
		{"GET", "/state", "", "", 200}, // the form for joining, as for any mistyped code
		{"GET", "/page/phone/phone.js", "", "", 200},
		{"POST", "/room/join", join, "", 200},
		{"POST", "/room/join", join, "http://elsewhere.example", 403},
		{"POST", "/room/join", join + strings.Repeat(" ", bodyBytes), "", 413},
		{"POST", "/room/join", "[[[", "", 400},
		{"GET", "/room/screen", "", "", 401},
		{"POST", "/room/vote", "{}", "", 401},

		// What the lab's own listener serves.
		{"POST", "/do", `{"action":"reset"}`, "", 404},
		{"GET", "/game/levels", "", "", 404},
		{"POST", "/game/play", "{}", "", 404},
		{"GET", "/room/progress", "", "", 404},
		{"GET", "/room/invitations", "", "", 404},
		{"GET", "/page/questions.js", "", "", 404},
		{"GET", "/page/phone/../stops.js", "", "", 404},
	} {
		request := Must(http.NewRequest(c.method, "http://"+link.Host+c.path, strings.NewReader(c.body)))(t)
		request.Header.Set("Origin", c.origin)
		response, err := http.DefaultClient.Do(request)
		Check(t, err)
		Check(t, response.Body.Close())
		Equal(t, c.method+" "+c.path+" "+c.origin, response.StatusCode, c.status)
	}
}

func TestAConnectionPastTheLimitIsToldSoAndItsPlaceIsGivenBack(t *testing.T) {
	r, link := serve(t)
	loopback := netip.MustParseAddr("127.0.0.1")
	r.door.countConnection(loopback, connectionsPerAddress)
	refused := Must(net.Dial("tcp", link.Host))(t)
	defer refused.Close()
	Contains(t, string(Must(io.ReadAll(refused))(t)), "503", "2000 from one address")

	r.door.countConnection(loopback, -1)
	Eventually(t, "one more gets in", func() bool {
		_, err := link.Send(t.Context(), "ada", Outcome{Exercise: 1})
		return err == nil
	})
}
