package cmd_test

import (
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"go.yaml.in/yaml/v3"

	"example.com/bonuslab/internal/asyncapi"
	"example.com/bonuslab/internal/testbuild"
	. "example.com/bonuslab/shared/pgtest"
)

// A new service is found by its main.go, and needs no mention here.
func TestEveryPublishedVersionCanBeReadByEveryConsumer(t *testing.T) {
	t.Parallel()
	services := describeAll(t)
	var pairs int
	for _, publisher := range services {
		for _, m := range publisher.publishes() {
			for _, consumer := range services {
				for _, contract := range consumer.contractsFor(m.Name) {
					pairs++
					if !consumer.reads(contract, m.Version) {
						t.Errorf("%s publishes version %d of %s, which the contract %s of %s cannot read",
							publisher.Info.Title, m.Version, m.Name, contract.Title, consumer.Info.Title)
					}
				}
			}
		}
	}
	Equal(t, "some service reads another's messages", pairs > 0, true)
}

// described is a service, as its AsyncAPI document has it.
type described struct{ asyncapi.Document }

func describeAll(t *testing.T) (services []described) {
	testbuild.DependOnSources(t)
	for _, pattern := range []string{"../cmd/*/main.go", "../examples/*/main.go"} {
		for _, file := range Must(filepath.Glob(pattern))(t) {
			if strings.Contains(string(Must(os.ReadFile(file))(t)), "service.Main") {
				services = append(services, describe(t, filepath.Dir(file)))
			}
		}
	}
	return services
}

func describe(t *testing.T, program string) (d described) {
	run := exec.CommandContext(t.Context(), "go", "run", program, "asyncapi")
	run.Stderr = os.Stderr
	var tree map[string]any
	Check(t, yaml.Unmarshal(Must(run.Output())(t), &tree))
	Check(t, json.Unmarshal(Must(json.Marshal(tree))(t), &d.Document))
	return d
}

func (d described) messagesOf(o asyncapi.Operation) (messages []asyncapi.Message) {
	for _, reference := range o.Messages {
		messages = append(messages, d.Components.Messages[path.Base(reference.To)])
	}
	return messages
}

func (d described) publishes() (messages []asyncapi.Message) {
	for _, o := range d.Operations {
		if o.Action == "send" {
			messages = append(messages, d.messagesOf(o)...)
		}
	}
	return messages
}

// contractsFor leaves out a contract that is off while another version of it runs.
func (d described) contractsFor(messageType string) (contracts []asyncapi.Operation) {
	family := func(o asyncapi.Operation) string { return strings.Split(o.Title, "@")[0] }
	running := map[string]bool{}
	for _, o := range d.Operations {
		if o.Action == "receive" && d.messagesOf(o)[0].Name == messageType {
			contracts = append(contracts, o)
			running[family(o)] = running[family(o)] || !o.Off
		}
	}
	return slices.DeleteFunc(contracts, func(o asyncapi.Operation) bool { return o.Off && running[family(o)] })
}

// reads also holds if the contract leaves the version to one that reads it.
func (d described) reads(contract asyncapi.Operation, version int) bool {
	for _, o := range d.Operations {
		if o.Action != "receive" || o.Title != contract.Title && o.Title != contract.Leaves[version] {
			continue
		}
		if slices.ContainsFunc(d.messagesOf(o), func(m asyncapi.Message) bool { return m.Version == version }) {
			return true
		}
	}
	return false
}
