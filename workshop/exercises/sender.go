package exercises

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/workshop/internal/answer/later"
	"example.com/bonuslab/workshop/internal/story"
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
	At    time.Time // by its clock
	File  string    // for the message, since the sender may print
}

// fromNewSender returns the sender's message. If the sender fails, so does this
// process, and the check shows what both printed.
func (g grant) fromNewSender(at time.Time) fact {
	m, err := g.runSender(at)
	if err != nil {
		log.Fatalln("the sender fails:", err)
	}
	says := fmt.Sprintf("grant %s %d for %s", story.WithNames(g.User), g.Amount, g.Occasion)
	return fact{message: m, user: g.User, says: says}
}

func (g grant) runSender(at time.Time) (*message.Message, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	folder, err := os.MkdirTemp("", "bonuslab-sender-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder)

	job := senderJob{Grant: g, At: at, File: filepath.Join(folder, "message")}
	encoded, _ := json.Marshal(job) // it has only strings, a number and a time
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
	later.Follow(func() time.Time { return job.At })
	data := command(job.Grant.User, job.Grant.Amount, job.Grant.Occasion)
	if err := job.write(data); err != nil {
		log.Fatal(err)
	}
	os.Exit(0)
}

func (job senderJob) write(data events.Data) error {
	e, err := events.New(events.RegistrationSource, events.BonusGrantType, 1, data)
	if err != nil {
		return err
	}
	e.Time = job.At
	payload, err := e.Marshal()
	if err != nil {
		return err
	}
	return os.WriteFile(job.File, payload, 0o600)
}
