package migrate

import (
	"context"
	"fmt"
	"slices"
)

// difference is how a database differs from the program.
type difference struct {
	pending []file
	newer   []Migration
}

// compare only reads.
func (r run) compare(ctx context.Context) (difference, error) {
	records, err := r.readRecords(ctx)
	if err != nil {
		return difference{}, err
	}

	var d difference
	latest := r.files[len(r.files)-1]
	for _, stored := range records {
		if stored.Version > latest.version {
			d.newer = append(d.newer, r.asNewer(stored))
		}
	}
	for _, f := range r.files {
		i := slices.IndexFunc(records, func(stored record) bool { return stored.Version >= f.version })
		switch {
		case i < 0:
			d.pending = append(d.pending, f)
		case records[i].Version > f.version:
			return difference{}, fmt.Errorf("%s: it is missing, but number %d has been applied; give it a higher number",
				f.name, records[i].Version)
		}
	}
	return d, nil
}

func (r run) asNewer(stored record) Migration {
	m := Migration{Name: stored.Name, State: Refused, Additive: stored.Additive}
	if m.Additive {
		m.State = Newer
	}
	if m.Name == "" {
		m.Name = fmt.Sprint(r.owner, "/", stored.Version)
	}
	return m
}
