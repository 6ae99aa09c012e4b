// Demo-nats is the NATS server of "demo --bus nats". It is a program of its
// own so that the usual demo does not have to compile it. It prints its URL
// and its process id, and runs until its standard input closes.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"example.com/bonuslab/workshop/natsserver"
)

func main() {
	if len(os.Args) > 1 {
		fmt.Fprintln(os.Stderr, `demo-nats takes no arguments: "demo --bus nats" starts it`)
		os.Exit(2)
	}
	ctx, end := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	url, stop, err := start()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println(url, os.Getpid())
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // an error, too, means that the demo is gone
		end()
	}()
	<-ctx.Done()
	stop()
}

// start uses the throwaway folder that the demo has made, so that a second server can follow one that was killed.
func start() (url string, stop func(), err error) {
	if dir := os.Getenv("BONUSLAB_NATS_THROWAWAY_DIR"); dir != "" {
		return natsserver.StartIn(dir)
	}
	return natsserver.Start()
}
