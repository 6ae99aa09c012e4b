package explore

import (
	"context"
	"sync"

	"example.com/bonuslab/shared/explore/internal/sandbox"
	"example.com/bonuslab/shared/explore/internal/wire"
)

// database is where one worker plays its schedules, one after another.
type database struct {
	*sandbox.DB
	proxy *wire.Proxy

	mu     sync.Mutex
	kept   []*program // that run, and belong to no schedule
	closed bool
}

// database returns a worker's own, which is made when it is first needed.
func (s *search) database(ctx context.Context, worker int) (*database, error) {
	if s.databases[worker] != nil {
		return s.databases[worker], nil
	}
	db, err := s.template.Copy(ctx)
	if err != nil {
		return nil, err
	}
	proxy, err := wire.Listen(db, &s.catalog)
	if err != nil {
		db.Close()
		return nil, err
	}
	s.databases[worker] = &database{DB: db, proxy: proxy}
	return s.databases[worker], nil
}

// reset puts the tables back to where the migrations left them.
func (s *search) reset(ctx context.Context, db *database) error {
	if s.Rule.Go != nil { // it may have written
		if err := s.lookForStrangers(ctx, db); err != nil {
			return err
		}
	}
	return db.Reset(ctx)
}

func (s *search) lookForStrangers(ctx context.Context, db *database) error {
	table, err := db.FindOtherChanges(ctx)
	if table != "" {
		s.loseSight("The table " + table + " was changed behind the explorer's back, on a connection that it has not " +
			"given out. It cannot stop those statements. Open every pool on Process.URL.")
	}
	return err
}

// keep takes a program that its schedule is done with.
func (db *database) keep(g *program) {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.closed || !g.isRunning() {
		g.stop()
		return
	}
	db.kept = append(db.kept, g)
}

// takeKept returns nil if there is none.
func (db *database) takeKept() *program {
	db.mu.Lock()
	defer db.mu.Unlock()
	if len(db.kept) == 0 {
		return nil
	}
	g := db.kept[0]
	db.kept = db.kept[1:]
	return g
}

func (db *database) close() {
	db.mu.Lock()
	db.closed = true
	for _, g := range db.kept {
		g.stop()
	}
	db.mu.Unlock()

	db.proxy.Close()
	db.Close()
}
