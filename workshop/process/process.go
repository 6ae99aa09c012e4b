// Package process runs a real service as a child of the demo, with faults
// wrapped around its connector and its bus. The service knows nothing of it.
package process

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/registration"
	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/service"
	"example.com/bonuslab/workshop/tap"
)

// Plug is code that a story or an exercise puts into the real services.
type Plug struct {
	Contracts []ledger.Consumer // in place of the bonus service's own
	Action    func(ctx context.Context, db *sql.DB, b bus.Bus, argument string) error

	// Receive acks what the bus delivers, in place of the service, and returns what the service is to get.
	Receive func(*message.Message) *message.Message
}

// ExercisePlug names a participant's handler among the plugs of the program that is built from it.
const ExercisePlug = "exercise"

// Main returns at once, unless this program was started as a child. Then it
// runs the service until its standard input closes, and exits.
func Main(plugs map[string]Plug) {
	encoded := os.Getenv(SpecVariable)
	if encoded == "" {
		return
	}
	if err := runChild(encoded, plugs); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func runChild(encodedSpec string, plugs map[string]Plug) error {
	c := &child{armed: map[Fault][]int{}, wake: make(chan struct{}, 1), out: os.Stdout}
	if err := json.Unmarshal([]byte(encodedSpec), &c.Spec); err != nil {
		return err
	}
	c.plug = plugs[c.Plug]
	return c.run()
}

type child struct {
	Spec
	plug Plug
	wake chan struct{}

	mu    sync.Mutex
	armed map[Fault][]int
	out   io.Writer
}

func (c *child) run() error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	orders := make(chan Order)
	go readOrders(orders, stop)

	log := slog.New(slog.NewTextHandler(os.Stderr, nil)).With("service", c.Service)
	connector, err := postgres.Connector(c.DatabaseURL)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", c.Listen)
	if err != nil {
		return err
	}
	inner, err := bus.Open(ctx, bus.Config{URL: c.BusURL, AckDeadline: c.AckDeadline, Logger: log, Patient: true})
	if err != nil {
		return err
	}
	flush, err := service.ExportTraces(ctx, c.Service)
	if err != nil {
		return err
	}

	config := service.Config{
		Connector:  tap.Connector{Connector: connector, Commit: c.commit, Look: c.look},
		Bus:        faultyBus{Bus: inner, child: c},
		Listener:   &announcing{Listener: listener, child: c},
		AdminToken: c.Token,
		Log:        log,
		SkipPauses: c.plug.Contracts != nil, // a learner should not wait an hour to see a handler fail
		OnlyReport: c.plug.Receive != nil,   // an early ack looks like a restore, and the story is about what it loses
	}
	go c.obey(ctx, orders, config)
	err = c.definition().Serve(ctx, config)
	return errors.Join(err, flush(context.WithoutCancel(ctx)))
}

// readOrders ends the process when its standard input closes: the parent is done with it, or dead.
func readOrders(orders chan<- Order, stop func()) {
	lines := json.NewDecoder(os.Stdin)
	for {
		var order Order
		if lines.Decode(&order) != nil {
			break
		}
		orders <- order
	}

	stop()
	time.Sleep(2 * time.Second) // for the service to shut down
	os.Exit(0)
}

func (c *child) definition() service.Definition {
	if c.Service == Registration {
		return registration.CutoverOptions{Options: registration.Options{Variant: c.Variant}, From: c.From}.Service()
	}
	d := bonus.CutoverOptions{Options: c.Options, From: c.From}.Service()
	if c.plug.Contracts != nil {
		d.Contracts = c.plug.Contracts
		d.Enabled = nil
	}
	return d
}

func (c *child) obey(ctx context.Context, orders <-chan Order, config service.Config) {
	for order := range orders {
		switch {
		case order.Arm != "":
			if len(order.Skip) == 0 {
				order.Skip = []int{0}
			}
			c.arm(order.Arm, order.Skip)
		case order.Disarm != "":
			c.arm(order.Disarm, nil)
		case order.Wake:
			wait.Wake(c.wake)
		case order.Call != "":
			go c.callPlug(ctx, config, order.Call)
		}
		c.report(Observation{Kind: Done})
	}
}

func (c *child) callPlug(ctx context.Context, config service.Config, argument string) {
	db := sql.OpenDB(config.Connector)
	defer db.Close()
	if err := c.plug.Action(ctx, db, config.Bus, argument); err != nil {
		c.report(Observation{Kind: Noted, Text: "fails: " + err.Error()})
	}
	c.report(Observation{Kind: Noted, Text: Returned})
}

// Returned is noted when the Action of a plug returns, after its error if it has one.
const Returned = "answers the request"

// announcing reports the address once the service accepts connections.
type announcing struct {
	net.Listener
	child *child
	once  sync.Once
}

func (l *announcing) Accept() (net.Conn, error) {
	l.once.Do(func() { l.child.report(Observation{Kind: Ready, Text: l.Addr().String()}) })
	return l.Listener.Accept()
}
