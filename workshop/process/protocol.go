package process

import (
	"time"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/variant"
	"example.com/bonuslab/workshop/internal/narrate"
)

// SpecVariable holds a child's Spec as JSON.
const SpecVariable = "BONUSLAB_PROCESS"

// The services.
const (
	Registration = "registration"
	Bonus        = "bonus"
)

// Spec says which service a child runs, and how.
type Spec struct {
	Service             string
	DatabaseURL, BusURL string
	Listen, Token       string
	AckDeadline         time.Duration
	bonus.Options
	From  variant.Variant `json:",omitzero"` // during a cutover: the command variant that the databases have had
	Plug  string          // the name of a Plug, if any
	Quiet bool            // report faults, but not each message
}

// Fault is something that goes wrong once, the next time that it can.
type Fault string

// At these points a process hangs until it is woken or killed.
const (
	BeforeCommit Fault = "before-commit" // inside the transaction that grants or registers
	AfterCommit  Fault = "after-commit"  // straight after it
	BeforeAck    Fault = "before-ack"    // bonus has committed
	AfterPublish Fault = "after-publish" // registration has not marked the message sent
	Zombie       Fault = "zombie"        // bonus holds a message and loses the bus
)

// These change what the bus gets.
const (
	LoseAck   Fault = "lose-ack"  // the bus hears a nack, and delivers again
	Lose      Fault = "lose"      // a message vanishes on its way to the bus
	Duplicate Fault = "duplicate" // a batch is published twice
	Reorder   Fault = "reorder"   // a batch is published backwards
)

// Order is a line on a child's standard input. The child answers Done, also to an empty one.
type Order struct {
	Arm    Fault
	Skip   []int // with Arm: fire once for each entry, after passing that many chances
	Disarm Fault
	Wake   bool
	Call   string // run the plug's Action with this argument
}

// Kind is a kind of Observation.
type Kind string

// What a child reports, and then what its parent adds.
const (
	Ready     Kind = "ready"
	Done      Kind = "done"
	Fired     Kind = "fired"
	Published Kind = "published"
	Delivered Kind = "delivered"
	Saved     Kind = "saved" // registration has committed a user
	Decided   Kind = "decided"
	Acked     Kind = "acked"

	Requested Kind = "requested"
	Printed   Kind = "printed" // by the code of a plug
	Killed    Kind = "killed"
	Exited    Kind = "exited" // by itself
	Noted     Kind = "noted"
)

// Observation is something that really happened.
type Observation struct {
	Kind  Kind      `json:"kind"`
	At    time.Time `json:"at"`
	From  string    `json:"from"`
	To    string    `json:"to,omitzero"` // empty if it happened inside From
	Text  string    `json:"text"`
	Fault Fault     `json:"fault,omitzero"`
	Table *Table    `json:"table,omitzero"`

	narrate.About
}

// Table is rows that an observation shows. Its Text is their caption.
type Table struct {
	Columns []string   `json:"columns"`
	Rows    [][]string `json:"rows"`
}
