package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"regexp"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/text"
	"example.com/bonuslab/workshop/msgfile"
)

type publish struct {
	BusURL string `required:"" placeholder:"URL" help:"The bus: postgres://… or nats://…"`
	Topic  string `placeholder:"T" help:"The topic (default: the message's type if it is one of ours, else user.registered)."`
	Raw    bool   `help:"Send the file's bytes as one message."`
	File   string `arg:"" help:"One JSON message, an array, or JSON Lines; - for standard input."`
}

var topicName = regexp.MustCompile(`^([\w-]+(\.[\w-]+)*)?$`)

func (c publish) Validate() error {
	if !topicName.MatchString(c.Topic) {
		return fmt.Errorf("--topic must be words joined by dots, found %s", text.Quote(c.Topic))
	}
	return nil
}

func (c publish) Run(ctx context.Context) error {
	payloads, err := c.read()
	if err != nil {
		return fmt.Errorf("%s: %w; nothing was sent", c.File, err)
	}
	b, err := bus.Open(ctx, bus.Config{URL: c.BusURL})
	if err != nil {
		return err
	}
	defer b.Close()

	topics := make([]string, len(payloads))
	for i, payload := range payloads {
		topics[i] = cmp.Or(c.Topic, msgfile.Topic(payload))
	}
	var batch []*message.Message
	for i, payload := range payloads {
		batch = append(batch, message.NewMessage("", payload))
		if i+1 < len(payloads) && topics[i+1] == topics[i] && len(batch) < limits.BatchMessages {
			continue
		}
		if err := cmp.Or(ctx.Err(), b.Publish(topics[i], batch...)); err != nil {
			return fmt.Errorf("stopped after at least %d of %d messages: %w", i+1-len(batch), len(payloads), err)
		}
		batch = nil
	}

	fmt.Printf("Published %s.\n", text.Count(len(payloads), "message"))
	return nil
}

func (c publish) read() (payloads [][]byte, err error) {
	in := os.Stdin
	if c.File != "-" {
		in, err = os.Open(c.File)
		if err != nil {
			return nil, err
		}
		defer in.Close()
	}
	file, err := readWithinLimit(in)
	if err != nil {
		return nil, err
	}
	if c.Raw {
		return [][]byte{file}, nil
	}
	return msgfile.Split(file)
}

var errTooLarge = fmt.Errorf("it is over the limit of %d MiB", limits.FileBytes>>20)

// readWithinLimit learns the size first, so that a refusal takes no memory. A pipe tells none, and goes through a file.
func readWithinLimit(in *os.File) ([]byte, error) {
	about, err := in.Stat()
	if err != nil {
		return nil, err
	}
	if about.Size() > limits.FileBytes {
		return nil, errTooLarge
	}
	if about.Mode().IsRegular() {
		return io.ReadAll(in)
	}

	spool, err := os.CreateTemp("", "bonuslab-publish-")
	if err != nil {
		return nil, err
	}
	defer os.Remove(spool.Name())
	defer spool.Close()
	size, err := io.Copy(spool, io.LimitReader(in, limits.FileBytes+1))
	if err != nil {
		return nil, err
	}
	if size > limits.FileBytes {
		return nil, errTooLarge
	}
	return os.ReadFile(spool.Name())
}
