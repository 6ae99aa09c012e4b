//go:build unix

package faults

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/events"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/workshop/natsserver"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/stack"
)

const natsVariable = "BONUSLAB_NATS_NODE"

type natsNode struct {
	Name, Dir, Routes string
	Port, ClusterPort int
}

// runNATSNode is a server in a process of its own, so that it can be killed.
func runNATSNode(encoded string) {
	var n natsNode
	if err := json.Unmarshal([]byte(encoded), &n); err != nil {
		log.Fatal(err)
	}
	s, err := server.NewServer(&server.Options{
		ServerName: n.Name,
		Host:       "127.0.0.1",
		Port:       n.Port,
		JetStream:  true,
		StoreDir:   n.Dir,
		NoLog:      true,
		Cluster:    server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: n.ClusterPort},
		Routes:     server.RoutesFromStr(n.Routes),
	})
	if err != nil {
		log.Fatal(err)
	}
	s.Start()
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(0)
}

func startCluster(t *testing.T) (url string, nodes map[string]*exec.Cmd) {
	var held []net.Listener
	port := func() int {
		held = append(held, Must(net.Listen("tcp", "127.0.0.1:0"))(t))
		return held[len(held)-1].Addr().(*net.TCPAddr).Port
	}
	var all []natsNode
	var urls, routes []string
	for i := range 3 {
		n := natsNode{Name: fmt.Sprint("n", i), Dir: t.TempDir(), Port: port(), ClusterPort: port()}
		all = append(all, n)
		urls = append(urls, fmt.Sprint("nats://127.0.0.1:", n.Port))
		routes = append(routes, fmt.Sprint("nats://127.0.0.1:", n.ClusterPort))
	}
	for _, listener := range held {
		Check(t, listener.Close())
	}

	nodes = map[string]*exec.Cmd{}
	for _, n := range all {
		n.Routes = strings.Join(routes, ",")
		node := exec.CommandContext(t.Context(), Must(os.Executable())(t))
		node.Env = append(os.Environ(), natsVariable+"="+string(Must(json.Marshal(n))(t)))
		node.Stderr = os.Stderr
		Must(node.StdinPipe())(t)
		Check(t, node.Start())
		t.Cleanup(func() { _ = node.Wait() })
		nodes[n.Name] = node
	}
	return strings.Join(urls, ","), nodes
}

// Not parallel: the nodes' ports are chosen before they are bound.
func TestTheStreamsLeaderIsKilledUnderLoad(t *testing.T) {
	url, nodes := startCluster(t)
	Eventually(t, "the cluster has made bonus's streams, with three copies", func() bool {
		b, err := bus.Open(t.Context(), bus.Config{URL: url, Replicas: 3})
		if err != nil {
			return false
		}
		defer b.Close()
		for _, topic := range []string{events.UserRegisteredType, events.UserForgottenType} {
			if _, err := b.Progress(t.Context(), "probe", topic); err != nil {
				return false
			}
		}
		return true
	})
	w := prepare(t, Server(t), stack.Config{BusURL: url, AckDeadline: 5 * time.Second})
	w.start(registration, bonus, "bonus-2")
	conn := Must(nats.Connect(url))(t)
	defer conn.Close()
	info := Must(Must(jetstream.New(conn))(t).Stream(t.Context(), "user_registered"))(t).CachedInfo()
	Equal(t, "followers", len(info.Cluster.Replicas), 2)

	bothWork := func() {
		for _, replica := range []string{bonus, "bonus-2"} {
			before := w.LogOf(replica)
			Eventually(t, replica+" has handled another message", func() bool {
				return slices.ContainsFunc(strings.Split(w.LogOf(replica), "\n"), func(line string) bool {
					return strings.Contains(line, "msg=decided") && !strings.Contains(before, line)
				})
			})
		}
	}
	w.underLoad(func() {
		w.awaitMore(500)
		bothWork()
		Check(t, nodes[info.Cluster.Leader].Process.Kill())
		w.awaitMore(1500)
		bothWork()
	})
	w.settled()
	Equal(t, "a gap", Must(w.Status(t.Context()))(t).Gap, false)
}

// The steps are those of docs/deploy.md.
func TestTheServicesMoveFromPostgreSQLToJetStream(t *testing.T) {
	w := start(t)
	w.register(5)
	w.settled()
	url, stop, err := natsserver.Start()
	Check(t, err)
	t.Cleanup(stop)
	move := func(s *process.Spec) { s.BusURL = url }
	w.underLoad(func() {
		w.awaitMore(50)
		Check(t, w.Start(t.Context(), registration, move))
		Check(t, w.Start(t.Context(), bonus, move))
		w.awaitMore(50)
	})
	w.awaitGrants()
	Equal(t, "a gap", Must(w.Status(t.Context()))(t).Gap, false)
	Eventually(t, "the new bus has the old messages too", func() bool {
		return w.number(bonus, `SELECT count(*) FROM ledger_evidence WHERE delivery_kind = 'duplicate-delivery'`) >= 2*5
	})
}

func TestTheStreamIsDeletedWhileBonusIsBehind(t *testing.T) {
	t.Parallel()
	url, stop, err := natsserver.Start()
	Check(t, err)
	t.Cleanup(stop)
	w := prepare(t, Server(t), stack.Config{BusURL: url})
	w.start(registration, "registration-2", bonus)
	w.register(3)
	w.settled()
	w.Stop(bonus)
	w.register(1)
	w.awaitSent()

	conn := Must(nats.Connect(url))(t)
	defer conn.Close()
	Check(t, Must(jetstream.New(conn))(t).DeleteStream(t.Context(), "user_registered"))
	w.start(bonus)
	w.awaitGrants()
	Equal(t, "messages", Must(w.Bus.Head(t.Context(), events.UserRegisteredType))(t), 4)
}
