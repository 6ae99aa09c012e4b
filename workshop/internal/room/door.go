package room

import (
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"math/big"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"time"
	"unicode"

	"golang.org/x/time/rate"

	"example.com/bonuslab/shared/problem"
)

// The limits, which docs/teaching.md lists. Those for one address are generous, because a whole room may share one.
const (
	mostPlaces      = 2000 // a phone takes one, and so does a nickname
	mostConnections = 6000
	mostAddresses   = 10_000 // any further ones count as one

	placesPerAddress      = 500
	connectionsPerAddress = 2000
	requestsPerSecond     = 1000 // from one address, which may save up five seconds' worth

	freeWrongCodes = 10
	wrongCodeEvery = 5 * time.Second // after those

	bodyBytes = 1 << 10
)

// A code has no vowels, so it spells no word, and no digits to mistake for letters.
const (
	codeLetters = "BCDFGHJKLMNPQRSTVWXZ"
	codeLength  = 6
)

// door decides who gets in, and how much each address may ask.
type door struct {
	code string

	mu                  sync.Mutex
	visitors            map[netip.Addr]*visitor
	places, connections int
}

// visitor is what one address has used.
type visitor struct {
	places, connections  int
	requests, wrongCodes *rate.Limiter
}

func newDoor() *door {
	code := make([]byte, codeLength)
	for i := range code {
		letter, _ := rand.Int(rand.Reader, big.NewInt(int64(len(codeLetters)))) // the system's reader never fails
		code[i] = codeLetters[letter.Int64()]
	}
	return &door{code: string(code), visitors: map[netip.Addr]*visitor{}}
}

func (d *door) visitor(from netip.Addr) *visitor {
	if from.Is6() { // one computer can take any number of addresses in its network
		from = netip.PrefixFrom(from, 64).Masked().Addr()
	}
	if d.visitors[from] == nil && len(d.visitors) >= mostAddresses {
		from = netip.Addr{}
	}
	if d.visitors[from] == nil {
		d.visitors[from] = &visitor{
			requests:   rate.NewLimiter(requestsPerSecond, 5*requestsPerSecond),
			wrongCodes: rate.NewLimiter(rate.Every(wrongCodeEvery), freeWrongCodes),
		}
	}
	return d.visitors[from]
}

// checkCode reads a code in any letter case, with or without spaces and dashes. An address
// that has to wait is refused the right code too, or else its guessing would go on at full speed.
func (d *door) checkCode(from netip.Addr, typed string) error {
	d.mu.Lock()
	defer d.mu.Unlock()

	wrongCodes := d.visitor(from).wrongCodes
	if wrongCodes.Tokens() < 1 {
		return refuse(http.StatusTooManyRequests,
			"too many wrong codes have come from your address; try again in %.0f seconds", wrongCodeEvery.Seconds())
	}

	isSeparator := func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Pd, r) }
	code := strings.Join(strings.FieldsFunc(strings.ToUpper(typed), isSeparator), "")
	if subtle.ConstantTimeCompare([]byte(code), []byte(d.code)) == 1 {
		return nil
	}
	wrongCodes.Allow()
	return refuse(http.StatusForbidden,
		"that is not this room's join code; the projector shows its %d letters", codeLength)
}

func refuse(status int, format string, args ...any) error {
	return problem.New(status, fmt.Sprintf(format, args...))
}

func (d *door) takePlace(from netip.Addr) error {
	d.mu.Lock()
	defer d.mu.Unlock()

	v := d.visitor(from)
	if d.places >= mostPlaces {
		return refuse(http.StatusServiceUnavailable, "the room is full: it holds %d phones and nicknames", mostPlaces)
	}
	if v.places >= placesPerAddress {
		return refuse(http.StatusTooManyRequests,
			"%d phones and nicknames have come from your address, which is the limit", placesPerAddress)
	}
	d.places++
	v.places++
	return nil
}

func (d *door) allowRequest(from netip.Addr) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.visitor(from).requests.Allow() {
		return refuse(http.StatusTooManyRequests,
			"more than %d requests a second come from your address; slow down", requestsPerSecond)
	}
	return nil
}

// countConnection adds 1 or -1, and says whether the address is then within the limits.
func (d *door) countConnection(from netip.Addr, change int) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	v := d.visitor(from)
	d.connections += change
	v.connections += change
	return d.connections <= mostConnections && v.connections <= connectionsPerAddress
}
