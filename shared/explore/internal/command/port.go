package command

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"sync/atomic"
)

// A program needs a while to listen on its port. If the system chose that port, it could give it to another
// program meanwhile, which would then get this one's requests. So we choose, below the ports that systems hand out.
const (
	firstPort = 20000
	portCount = 12000
)

var (
	portOffset = rand.N[uint64](portCount)
	portsTried atomic.Uint64 // going round in order keeps a port unused for long after its program has ended
)

// claimPort returns an address at which nothing listens. No search, in any process, chooses it until
// the claim is closed. The claim is the UDP port of the same number, which is in no program's way.
func claimPort() (address string, claim io.Closer, err error) {
	for range portCount {
		address = fmt.Sprint("127.0.0.1:", firstPort+(portOffset+portsTried.Add(1))%portCount)
		claim, err = net.ListenPacket("udp", address)
		if err != nil {
			continue
		}
		if !answers(address) {
			return address, claim, nil
		}
		_ = claim.Close()
		err = fmt.Errorf("%s is taken", address)
	}
	return "", nil, err
}

// answers says whether something listens at an address.
func answers(address string) bool {
	conn, err := net.Dial("tcp", address)
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}
