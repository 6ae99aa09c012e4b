package bus

import (
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// JetStream's codes for which its client has no name.
const (
	accountIsFull          jetstream.ErrorCode = 10002
	noPeers                jetstream.ErrorCode = 10005
	temporarilyUnavailable jetstream.ErrorCode = 10008
	serverIsFull           jetstream.ErrorCode = 10023
	tooManyStreams         jetstream.ErrorCode = 10027
	noMemory               jetstream.ErrorCode = 10028
	noStorage              jetstream.ErrorCode = 10047
	subjectsOverlap        jetstream.ErrorCode = 10065
	notACluster            jetstream.ErrorCode = 10074
	storeFailed            jetstream.ErrorCode = 10077
	workQueueHasReader     jetstream.ErrorCode = 10099
	workQueueHasFilter     jetstream.ErrorCode = 10100
	streamIsSealed         jetstream.ErrorCode = 10109
	maxBytesRequired       jetstream.ErrorCode = 10113
	noTier                 jetstream.ErrorCode = 10120
	tooManyAcksPending     jetstream.ErrorCode = 10121
	streamTooLarge         jetstream.ErrorCode = 10122
)

const oneReader = "a work queue has one reader; delete the other consumer, or use a stream whose retention is limits"

// remedies says what to change when the server answers with a code.
var remedies = map[jetstream.ErrorCode]string{
	accountIsFull:      "raise the account's max_file, or its max_mem for a stream in memory",
	serverIsFull:       "raise the server's max_file_store, or its max_memory_store for a stream in memory",
	noStorage:          "raise the account's max_file, or the server's max_file_store",
	noMemory:           "raise the account's max_mem, or the server's max_memory_store",
	noPeers:            "ask for fewer replicas, add servers, or raise their max_ha_assets or max_file_store",
	notACluster:        "ask for 1 replica, or run a cluster",
	noTier:             "ask for a number of replicas for which the account has a tier of limits",
	tooManyStreams:     "raise the account's max_streams",
	streamTooLarge:     "raise the account's disk_max_stream_bytes",
	subjectsOverlap:    "take the topic out of the other stream's subjects",
	streamIsSealed:     "replace the stream with one that is not sealed",
	workQueueHasReader: oneReader,
	workQueueHasFilter: oneReader,

	jetstream.JSErrCodeMaximumConsumersLimit: "raise max_consumers of the stream or the account, " +
		"or the server's default_max_consumers",
	jetstream.JSErrCodeJetStreamNotEnabledForAccount: "enable jetstream for the account",
}

// explain makes an error about a stream wrap ErrSetting or ErrRefused, if it is one of those.
func explain(stream string, err error) error {
	if api, ok := errors.AsType[*jetstream.APIError](err); ok && remedies[api.ErrorCode] != "" {
		return blocked(stream, err, remedies[api.ErrorCode])
	}
	switch {
	case errors.Is(err, nats.ErrMaxPayload):
		return blocked(stream, err, "raise max_payload of the server or the account")
	case errors.Is(err, nats.ErrBadSubject), errors.Is(err, jetstream.ErrInvalidStreamName):
		return fmt.Errorf("%w: %w", ErrRefused, err)
	default:
		return err
	}
}

func blocked(stream string, cause error, remedy string) error {
	return fmt.Errorf("%w: for the stream %s, %s (%w)", ErrSetting, stream, remedy, cause)
}

func natsUnreachable(err error) bool {
	return hasCode(err, temporarilyUnavailable) || errors.Is(err, nats.ErrNoServers) || errors.Is(err, nats.ErrTimeout)
}

func hasCode(err error, code jetstream.ErrorCode) bool {
	api, ok := errors.AsType[*jetstream.APIError](err)
	return ok && api.ErrorCode == code
}
