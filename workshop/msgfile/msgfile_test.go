package msgfile_test

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"

	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/workshop/msgfile"
)

var files = []string{
	"{\"a\":1}\nnull", `[{"a":1}, null]`, "\ufeff\r\n {\"a\":1}\r\n\r\nnull\r\n", `[{"a":1}] [null]`,
	"\xff\xfe{\x00\"\x00a\x00\"\x00:\x001\x00}\x00\n\x00n\x00u\x00l\x00l\x00", // UTF-16, as PowerShell writes
}

func TestEveryWayToSaveAFileGivesTheSameMessages(t *testing.T) {
	for _, file := range files {
		Equal(t, file, Must(msgfile.Split([]byte(file)))(t), [][]byte{[]byte(`{"a":1}`), []byte(`null`)})
	}
}

func TestABrokenFileNamesTheLine(t *testing.T) {
	for file, cause := range map[string]string{
		"{}\n\nhello":      "line 3:",
		"{}\n{\"a\":\n":    "line 2:",
		"[\n{},\n]":        "line 3, in the value that starts on line 1",
		"{}\n{\"a\":1\n{}": "line 3, in the value that starts on line 2",
		" \n":              "no message",
		"[]":               "no message",
	} {
		_, err := msgfile.Split([]byte(file))
		Refused(t, err, cause)
	}
}

// A file is split whole or not at all, and splitting changes no message.
func FuzzSplit(f *testing.F) {
	for _, file := range files {
		f.Add([]byte(file))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		messages, err := msgfile.Split(file)
		Equal(t, "messages come without an error", len(messages) > 0, err == nil)
		for _, message := range messages {
			Equal(t, "it is JSON", json.Valid(message), true)
		}
		array := []byte("[" + string(bytes.Join(messages, []byte(","))) + "]")
		if len(messages) > 0 && json.Valid(array) {
			Equal(t, "split again", Must(msgfile.Split(array))(t), messages)
		}
	})
}

func TestEachExampleGoesToItsOwnTopic(t *testing.T) {
	for _, topic := range []string{"user.registered", "user.forgotten", "bonus.grant", "bonus.spent"} {
		example := Must(os.ReadFile("../../shared/events/examples/" + topic + ".v1.json"))(t)
		Equal(t, "the topic", msgfile.Topic(example), topic)
	}
	Equal(t, "the topic of junk", msgfile.Topic([]byte("junk")), "user.registered")
}
