package eventstore

import (
	"context"
	"database/sql"
	"fmt"
	"slices"

	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
)

// Auditor is a Streams of any state and event, as a service.Definition lists it.
type Auditor interface {
	CheckTables(ctx context.Context, db *sql.DB) error
	Audit(ctx context.Context, db *sql.DB, progress Progress) (Report, error)
	Rebuild(ctx context.Context, db *sql.DB, progress Progress) (Report, error)
}

// Progress, unless nil, is told how many streams have been checked. Their total is not known, and is 0.
type Progress = func(done, total int64)

// Report is what an audit or a rebuild has found.
type Report struct {
	Table      string    `json:"table"`
	Streams    int64     `json:"streams"`
	Mismatched int64     `json:"mismatched"`
	Corrected  int64     `json:"corrected"`
	Findings   []Finding `json:"findings,omitzero"` // the first limits.Listed
}

// Finding is a stream whose row or snapshot is not what its events give.
type Finding struct {
	Stream string `json:"stream"`
	Fault  string `json:"fault"`
}

// Audit folds every stream from its first event, and compares its row and its snapshot with that. It changes nothing.
func (s Streams[S, E]) Audit(ctx context.Context, db *sql.DB, progress Progress) (Report, error) {
	return s.audit(ctx, db, progress, func([]string) (int64, error) { return 0, nil })
}

// Rebuild is an audit that corrects what it finds, beside live traffic. Run it after you change Apply, or add a column.
func (s Streams[S, E]) Rebuild(ctx context.Context, db *sql.DB, progress Progress) (Report, error) {
	return s.audit(ctx, db, progress, func(ids []string) (int64, error) {
		var corrected []Checked[S]
		err := postgres.InTxUntilNoDeadlock(ctx, db, func(tx *sql.Tx) (err error) {
			corrected, err = s.Correct(ctx, tx, ids)
			return err
		})
		return int64(len(corrected)), err
	})
}

func (s Streams[S, E]) audit(
	ctx context.Context, db *sql.DB, progress Progress, correct func(ids []string) (int64, error),
) (Report, error) {
	report := Report{Table: s.Table}
	err := s.Scan(ctx, db, func(E) {}, func(page []Checked[S]) error {
		wrong := report.add(findingsIn(page))
		report.Streams += int64(len(page))
		if progress != nil {
			progress(report.Streams, 0)
		}
		if len(wrong) == 0 {
			return nil
		}
		corrected, err := correct(wrong)
		report.Corrected += corrected
		return err
	})
	return report, err
}

func findingsIn[S any](page []Checked[S]) (findings []Finding) {
	for _, c := range page {
		if c.Fault != "" {
			findings = append(findings, Finding{Stream: c.ID, Fault: c.Fault})
		}
	}
	return findings
}

// add returns the ids of the streams.
func (r *Report) add(findings []Finding) (ids []string) {
	for _, f := range findings {
		ids = append(ids, f.Stream)
		r.Mismatched++
		if len(r.Findings) < limits.Listed {
			r.Findings = append(r.Findings, f)
		}
	}
	return ids
}

// Correct locks some streams and checks them again. Of each that is still wrong, it rewrites the row in
// place, so that no reader misses it, and drops the snapshot. It returns those, as it found them.
func (s Streams[S, E]) Correct(ctx context.Context, tx *sql.Tx, ids []string) (corrected []Checked[S], _ error) {
	opened, err := s.open()
	if err != nil {
		return nil, err
	}
	locked, err := postgres.Select[string](ctx, tx, fmt.Sprintf(
		`SELECT %[1]s FROM %[2]s WHERE %[1]s = ANY ($1) ORDER BY 1 FOR UPDATE`, opened.key, opened.states),
		postgres.List(ids))
	if err != nil {
		return nil, fmt.Errorf("lock rows of %s: %w", s.States, err)
	}
	page, err := opened.check(ctx, tx, ids, func(E) {})
	if err != nil {
		return nil, err
	}
	for _, c := range page {
		if c.Fault == "" {
			continue
		}
		changed, err := opened.correct(ctx, tx, c, slices.Contains(locked, c.ID))
		if err != nil {
			return nil, fmt.Errorf("correct a row of %s: %w", s.States, err)
		}
		if changed {
			corrected = append(corrected, c)
		}
	}
	return corrected, nil
}

// correct leaves a row alone that a writer has made since the locks were taken.
func (s store[S, E]) correct(ctx context.Context, tx *sql.Tx, c Checked[S], locked bool) (bool, error) {
	if s.Rules != "" && c.Version >= snapshotEvery {
		err := postgres.Exec(ctx, tx, `DELETE FROM eventstore_snapshots WHERE streams = $1 AND stream = $2`, s.Table, c.ID)
		if err != nil {
			return false, err
		}
	}
	if c.Version == 0 && locked { // a row of no stream
		return postgres.Changed(ctx, tx, fmt.Sprintf(`DELETE FROM %s WHERE %s = $1`, s.states, s.key), c.ID)
	}
	var args arguments
	statement := s.storeState(&args, c.ID, c.State, "true", locked)
	return postgres.Changed(ctx, tx, statement, args...)
}
