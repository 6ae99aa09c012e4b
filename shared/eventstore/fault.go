package eventstore

import (
	"context"
	"fmt"
	"reflect"
	"time"

	"example.com/bonuslab/shared/postgres"
)

// findFault says why a stream's row or its snapshot is not what its events give, or is empty.
func (s store[S, E]) findFault(ctx context.Context, q postgres.Querier, c Checked[S]) (string, error) {
	if c.Stored == nil {
		return "it has no row in " + s.States, nil
	}
	for i, want := range valuesOf(c.State, s.state) {
		differs, err := s.columnDiffers(ctx, q, c, i, want)
		if err != nil {
			return "", fmt.Errorf("compare %s.%s: %w", s.States, s.state[i].name, err)
		}
		if differs && c.Version == 0 {
			return "it has a row in " + s.States + ", and no events", nil
		}
		if differs {
			return fmt.Sprintf("%s.%s is not what its events give", s.States, s.state[i].name), nil
		}
	}
	return s.findSnapshotFault(ctx, q, c)
}

// columnDiffers asks PostgreSQL where a column may spell a value in its own way, as
// date, numeric and jsonb do. By then a newer event may have rewritten the row, which is no fault.
func (s store[S, E]) columnDiffers(
	ctx context.Context, q postgres.Querier, c Checked[S], i int, want any,
) (bool, error) {
	if reflect.DeepEqual(plain(c.row[i]), plain(want)) {
		return false, nil
	}
	switch plain(want).(type) {
	case string, []byte, float64, time.Time:
		return postgres.One[bool](ctx, q, fmt.Sprintf(`
			SELECT EXISTS (SELECT FROM %[2]s WHERE %[1]s = $1 AND %[4]s IS DISTINCT FROM $2)
			AND NOT EXISTS (SELECT FROM %[3]s WHERE %[1]s = $1 AND version > $3)`,
			s.key, s.states, s.events, quote(s.state[i].name)), c.ID, want, c.Version)
	}
	return true, nil
}

func (s store[S, E]) findSnapshotFault(ctx context.Context, q postgres.Querier, c Checked[S]) (string, error) {
	if c.Version < snapshotEvery {
		return "", nil
	}
	snapshot, found, err := s.readSnapshot(ctx, q, c.ID)
	if err != nil || !found || snapshot.last.Version > c.Version {
		return "", err
	}
	f, err := s.fold(ctx, q, c.ID, snapshot, span{through: c.Version, limit: unlimited})
	if err != nil || reflect.DeepEqual(f.state, c.State) {
		return "", err
	}
	return "its snapshot is not what its events give; has a rule changed that is not in Rules?", nil
}
