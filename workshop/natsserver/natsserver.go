// Package natsserver embeds a real NATS server for the demo and the benchmark.
package natsserver

import (
	"errors"
	"os"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// Start runs a throwaway JetStream server on loopback.
func Start() (url string, stop func(), err error) {
	dir, err := os.MkdirTemp("", "bonuslab-nats-")
	if err != nil {
		return "", nil, err
	}
	return StartIn(dir)
}

// StartIn is Start on the files that a killed server has left, or in an empty folder. stop removes the folder.
func StartIn(dir string) (url string, stop func(), err error) {
	s, err := server.NewServer(&server.Options{
		Host:      "127.0.0.1",
		Port:      server.RANDOM_PORT,
		JetStream: true,
		StoreDir:  dir,
		NoSigs:    true,
		NoLog:     true,
	})
	if err != nil {
		return "", nil, errors.Join(err, os.RemoveAll(dir))
	}
	stop = func() {
		s.Shutdown()
		s.WaitForShutdown()
		_ = os.RemoveAll(dir)
	}

	s.Start()
	if !s.ReadyForConnections(30 * time.Second) {
		stop()
		return "", nil, errors.New("the embedded NATS server did not start")
	}
	return s.ClientURL(), stop, nil
}
