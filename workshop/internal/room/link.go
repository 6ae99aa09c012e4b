package room

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/text"
	"example.com/bonuslab/shared/web"
)

// Link leads into a room, as in http://192.168.1.5:8081/BCDFGH.
type Link struct {
	Host string `json:"host"` // with its port
	Code string `json:"code"`
}

func (l Link) String() string { return "http://" + l.Host + "/" + l.Code }

// Links has one for each network on which a listener can be reached, the likeliest first.
// If there is no network, its one link works on this computer alone.
func (r *Room) Links(listener net.Listener) (links []Link) {
	bound := netip.MustParseAddrPort(listener.Addr().String())
	hosts := []netip.Addr{bound.Addr()}
	if bound.Addr().IsUnspecified() {
		hosts = ownAddresses()
	}
	if len(hosts) == 0 {
		hosts = []netip.Addr{netip.MustParseAddr("127.0.0.1")}
	}

	for _, host := range hosts {
		links = append(links, Link{Host: netip.AddrPortFrom(host, bound.Port()).String(), Code: r.Code()})
	}
	return links
}

// ownAddresses puts IPv4 first, which is shorter to type. It leaves out VPNs, which the room is not on.
func ownAddresses() (all []netip.Addr) {
	interfaces, _ := net.Interfaces() // without any, there is no network
	for _, i := range interfaces {
		addresses, _ := i.Addrs()
		for _, a := range addresses {
			prefix, _ := netip.ParsePrefix(a.String())
			if i.Flags&(net.FlagRunning|net.FlagPointToPoint) == net.FlagRunning && prefix.Addr().IsGlobalUnicast() {
				all = append(all, prefix.Addr())
			}
		}
	}
	slices.SortStableFunc(all, func(a, b netip.Addr) int { return cmp.Compare(a.BitLen(), b.BitLen()) })
	return all
}

// ParseLink reads a link as it is copied from a projector, with or without its http://.
func ParseLink(typed string) (Link, error) {
	bare := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(typed)), "http://")
	parsed, err := url.Parse("http://" + bare)
	if err != nil || parsed.Port() == "" || strings.Trim(parsed.Path, "/") == "" {
		return Link{}, fmt.Errorf("the room is %s, but must be its address and then its join code, "+
			"as in 192.168.1.5:8081/BCDFGH", text.Quote(typed))
	}
	return Link{Host: parsed.Host, Code: strings.ToUpper(strings.Trim(parsed.Path, "/"))}, nil
}

const reportPath = "/room/report"

// reported is the answer to a report.
type reported struct {
	Nickname string `json:"nickname"`
}

// Send reports to the room, and returns the nickname as the teacher sees it.
func (l Link) Send(ctx context.Context, nickname string, outcome Outcome) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()

	report := Report{Code: l.Code, Nickname: nickname, Outcome: outcome}
	answer, err := web.Post[reported](ctx, web.Client{URL: "http://" + l.Host}, reportPath, report)
	if err != nil && !isRoomsRefusal(err) {
		return "", fmt.Errorf("no room answers at %s; check the address, and that you are on the teacher's network",
			l.Host)
	}
	return answer.Nickname, err
}

// isRoomsRefusal is false if nothing has answered, or a server that takes no reports.
func isRoomsRefusal(err error) bool {
	_, refused := errors.AsType[*problem.Problem](err)
	return refused && !web.HasStatus(err, http.StatusNotFound) && !web.HasStatus(err, http.StatusMethodNotAllowed)
}
