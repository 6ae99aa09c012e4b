package exercises

import (
	"encoding/json"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/events"
)

// In exercise 4 each command is made by a process of its own.
// So the sender has really restarted, and remembers nothing.

const senderVariable = "BONUSLAB_SENDER" // holds a senderJob as JSON

// grant is what a sender is asked for.
type grant struct {
	User     string
	Amount   int64
	Occasion string
}

type senderJob struct {
	Grant grant
	File  string // for the message, since the sender may print
}

// fromNewSender returns the sender's message. If the sender fails, so does this
// process, and the check shows what both printed.
func (g grant) fromNewSender() *message.Message {
	m, err := g.runSender()
	if err != nil {
		log.Fatalln("the sender fails:", err)
	}
	return m
}

func (g grant) runSender() (*message.Message, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	folder, err := os.MkdirTemp("", "bonuslab-sender-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder)

	job := senderJob{Grant: g, File: filepath.Join(folder, "message")}
	encoded, _ := json.Marshal(job) // it has only strings and a number
	cmd := exec.Command(self)
	cmd.Env = append(os.Environ(), senderVariable+"="+string(encoded))
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	if err := cmd.Run(); err != nil {
		return nil, err
	}

	payload, err := os.ReadFile(job.File)
	if err != nil {
		return nil, err
	}
	return message.NewMessage(events.NewID(), payload), nil
}

// sendIfChild returns at once, unless this program was started as a sender.
func sendIfChild[T events.Data](command func(user string, amount int64, occasion string) T) {
	var job senderJob
	if json.Unmarshal([]byte(os.Getenv(senderVariable)), &job) != nil {
		return
	}

	time.AfterFunc(10*time.Second, func() { log.Fatal("the sender has not returned in 10 seconds") })
	data := command(job.Grant.User, job.Grant.Amount, job.Grant.Occasion)
	if err := writeCommand(job.File, data); err != nil {
		log.Fatal(err)
	}
	os.Exit(0)
}

func writeCommand(file string, data events.Data) error {
	e, err := events.New(events.RegistrationSource, events.BonusGrantType, 1, data)
	if err != nil {
		return err
	}
	payload, err := e.Marshal()
	if err != nil {
		return err
	}
	return os.WriteFile(file, payload, 0o600)
}
