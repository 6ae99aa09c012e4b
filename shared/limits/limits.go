// Package limits holds the limits of size, count and time that several packages
// share. docs/operations.md lists them with those that belong to one package.
package limits

import "time"

// Messages.
const (
	MessageBytes  = 256 << 10 // of a longer message, this much and its length are kept
	MetadataBytes = 32 << 10  // of a message that is no CloudEvent, escaped as in a URL
	IDBytes       = 512       // each of id, source, type, subject and an Idempotency-Key
	TopicBytes    = 127       // so that the name of its JetStream stream fits
	Nesting       = 64        // levels of JSON, in messages and in request bodies
	BatchMessages = 1000
	BatchBytes    = 4 << 20
	FileBytes     = 256 << 20 // a file of messages to publish
)

// HTTP.
const (
	BodyBytes   = 64 << 10
	UploadBytes = 8 << 20 // of all bodies that are still arriving
	HeaderBytes = 16 << 10
	TextBytes   = 1000 // a name, a reason
	Requests    = 512  // at once; more get 503
	PageSize    = 100
	MaxPageSize = 1000
	Listed      = 10_000 // rows that a report names; its counts are always complete
	HeaderTime  = 5 * time.Second
	RequestTime = 10 * time.Second
)

// Databases and the bus.
const (
	Connections     = 12
	ConnectTime     = 5 * time.Second
	ConnectionLife  = 5 * time.Minute // so that an address that has moved is followed
	MigrationTime   = 10 * time.Minute
	TransactionTime = 60 * time.Second
	AckDeadline     = 15 * time.Second
	// IdleInTransaction is how long a frozen process can hold its locks. It is
	// above AckDeadline, because a subscriber waits for its ack in a transaction.
	IdleInTransaction = 20 * time.Second
	// TableLockWait is how long an operation holds up traffic while it waits for a table's lock.
	TableLockWait = 250 * time.Millisecond
	// ForgetWait is how long the forget command waits for every group to read its event, before it says who has.
	ForgetWait = 3 * time.Second
	// Poll is how often an idle worker looks for work that it was not woken for,
	// and how long it waits after a failure.
	Poll         = time.Second
	ShutdownTime = 15 * time.Second
)

// Recovery from a lost past.
const (
	// CompareEvery is how often a service compares its database with the bus, when nothing has made it suspect a loss.
	CompareEvery = 5 * time.Second
	// CompareWait is how long a request or a start waits for that, on a server that the service has not met.
	CompareWait = 2 * time.Second
	// After CatchUpsInARow on one server, each within CatchUpsApart of the one before, a service only reports.
	CatchUpsInARow = 5
	CatchUpsApart  = 10 * time.Minute
)

// The ledger.
const (
	// A batch of ConcurrentFrom messages or more is split among so many transactions, if its contracts allow that.
	ConcurrentFrom         = 100
	ConcurrentTransactions = 4
	// FirstTryTime is how long a batch's transaction may take. A retry has TransactionTime.
	FirstTryTime = 10 * time.Second
	// LockWait is how long a handler waits for a lock before its message is put off.
	// While many locks are met, the wait shrinks as far as ShortestLockWait.
	LockWait         = time.Second
	ShortestLockWait = time.Millisecond
	// The pauses between attempts double from FirstRetry to LongestRetry, until they add up to RetryTime.
	FirstRetry   = 100 * time.Millisecond
	LongestRetry = 5 * time.Minute
	RetryTime    = time.Hour
	// LongestLockRetry is the longest pause after a try that uses up no attempt, such as one that met a lock.
	LongestLockRetry = 8 * time.Second
	// Retries is how many retries a replica runs at once.
	Retries = 4
	// RetryTurn is how long a retry has its contract to itself, if that is not Concurrent.
	RetryTurn = 2 * time.Second
	// CountedRetries is where status stops counting a contract's retries. The metrics count all.
	CountedRetries = 1000
	// LongestCallPause is the most that another system's Retry-After is granted.
	LongestCallPause = 15 * time.Minute
	// ReplicaLease is how long a replica that was killed still counts as live.
	ReplicaLease = 10 * time.Second
	// Stalled is how long a queue may make no progress before status fails.
	Stalled = time.Minute
)
