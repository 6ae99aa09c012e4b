package eventstore

import (
	"bytes"
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"example.com/bonuslab/shared/postgres"
)

// A snapshot is a stream's state at one version, from which a load goes on. A stream has at most one.
//
// Its seal is a digest of the rules, of the event at that version, and of the state. A snapshot
// whose seal does not fit is passed over. So one that was edited by hand, made by other rules,
// or left behind by a restore costs one long fold, and never decides anything.

// snapshotEvery is how many events a load may have to apply before the next update saves a snapshot.
const snapshotEvery = 20

func (s store[S, E]) seal(last Header, state string) []byte {
	digest := sha256.New()
	fmt.Fprintf(digest, "%q %q %q %q ", s.Rules, s.Types, s.Table, s.event.names(""))
	fmt.Fprintf(digest, "%q %d %d %q", last.Stream, last.Version, last.At.UnixMicro(), state)
	return digest.Sum(nil)
}

func (s store[S, E]) readSnapshot(
	ctx context.Context, q postgres.Querier, id string,
) (_ folded[S], found bool, _ error) {
	if s.Rules == "" {
		return folded[S]{}, false, nil
	}
	type row struct {
		Last  Header
		State string
		Seal  []byte
	}
	// The snapshot is kept under the id as the table spells it.
	snapshot, err := postgres.One[row](ctx, q, fmt.Sprintf(`
		SELECT stream, version, e.at, s.state, s.seal FROM eventstore_snapshots s,
		LATERAL (SELECT at FROM %[1]s WHERE %[2]s = $1 AND version = s.version LIMIT 1) e
		WHERE streams = $2
		AND stream = (SELECT %[2]s::text COLLATE "C" FROM %[1]s WHERE %[2]s = $1 ORDER BY version LIMIT 1)`,
		s.events, s.key), id, s.Table)
	if errors.Is(err, sql.ErrNoRows) {
		return folded[S]{}, false, nil
	}
	if err != nil {
		return folded[S]{}, false, fmt.Errorf("read a snapshot of %s: %w", s.Table, err)
	}
	if !bytes.Equal(snapshot.Seal, s.seal(snapshot.Last, snapshot.State)) {
		return folded[S]{}, false, nil
	}
	snapshot.Last.At = snapshot.Last.At.UTC()
	state, fits := decodeState[S](snapshot.State)
	return folded[S]{state: state, last: snapshot.Last}, fits, nil
}

func (s store[S, E]) saveSnapshotIfDue(ctx context.Context, tx *sql.Tx, f folded[S]) error {
	if s.Rules == "" || f.applied < snapshotEvery {
		return nil
	}
	state, whole := encodeState(f.state)
	if !whole { // the stream stays right, and gets slow; Given tells a test of that
		return nil
	}
	err := postgres.Exec(ctx, tx, `
		INSERT INTO eventstore_snapshots (streams, stream, version, state, seal) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (streams, stream) DO UPDATE SET version = $3, state = $4, seal = $5`,
		s.Table, f.last.Stream, f.last.Version, state, s.seal(f.last, state))
	if err != nil {
		return fmt.Errorf("save a snapshot of %s: %w", s.Table, err)
	}
	return nil
}

func (s store[S, E]) dropSnapshot(ctx context.Context, tx *sql.Tx, id string) error {
	if s.Rules == "" {
		return nil
	}
	return postgres.Exec(ctx, tx, fmt.Sprintf(`
		DELETE FROM eventstore_snapshots WHERE streams = $2
		AND stream = (SELECT %[2]s::text COLLATE "C" FROM %[1]s WHERE %[2]s = $1 ORDER BY version LIMIT 1)`,
		s.events, s.key), id, s.Table)
}

// encodeState says whether the state comes back whole from its JSON.
func encodeState[S any](state S) (_ string, whole bool) {
	encoded, err := json.Marshal(state)
	if err != nil {
		return "", false
	}
	decoded, fits := decodeState[S](string(encoded))
	return string(encoded), fits && reflect.DeepEqual(decoded, state)
}

// decodeState says whether the JSON is just what today's S would give, with no field more or less.
func decodeState[S any](encoded string) (state S, fits bool) {
	if json.Unmarshal([]byte(encoded), &state) != nil {
		return state, false
	}
	again, err := json.Marshal(state)
	return state, err == nil && string(again) == encoded
}
