package command

import (
	"net"
	"testing"

	"example.com/bonuslab/shared/pgtest"
)

func TestAPortThatIsClaimedOrListenedOnIsPassedOver(t *testing.T) {
	before := portsTried.Load()
	// next chooses as a search in another process would, which has come to the same port.
	next := func() (address string, release func() error) {
		portsTried.Store(before)
		address, claim, err := claimPort()
		pgtest.Check(t, err)
		return address, claim.Close
	}

	first, releaseFirst := next()
	second, release := next()
	pgtest.Equal(t, "a claimed port is chosen again", second == first, false)
	pgtest.Check(t, release())

	listener := pgtest.Must(net.Listen("tcp", first))(t) // the claim is not in a program's way
	defer listener.Close()
	pgtest.Check(t, releaseFirst())
	third, release := next()
	pgtest.Equal(t, "a port with a listener is chosen", third == first, false)
	pgtest.Check(t, release())
}
