package ledger

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"hash/crc32"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
)

// One transaction keeps one PostgreSQL process busy, and only while we are not
// busy ourselves. So if every contract is Concurrent, a large batch is split by
// subject into shards, whose transactions run at the same time.

// shards splits a batch. It returns nil if the batch has to stay whole.
func (b batch) shards() (shards [][]*delivery) {
	if len(b.deliveries) < limits.ConcurrentFrom || slices.ContainsFunc(b.ledger.consumers, b.isKeptWholeBy) {
		return nil
	}
	shards = make([][]*delivery, limits.ConcurrentTransactions)
	subjects := make(map[identity]string, len(b.deliveries))
	for _, d := range b.deliveries {
		// Without a subject a message may be about anyone. And of two that share an id, the first must win.
		if d.about == "" || cmp.Or(subjects[d.identity()], d.about) != d.about {
			return nil
		}
		// A handler may take aB3x and Ab3X for one, so they share a shard.
		i := crc32.ChecksumIEEE([]byte(strings.ToLower(d.about))) % limits.ConcurrentTransactions
		shards[i] = append(shards[i], d)
		subjects[d.identity()] = d.about
	}
	return shards
}

// isKeptWholeBy also asks the contracts that are not enabled, since another replica may run them.
// After a failure, shards that commit again and again would make a stuck batch look like progress.
func (b batch) isKeptWholeBy(c *consumer) bool {
	return c.eventType == b.consumers[0].eventType && (!c.concurrent || c.health.isInTrouble())
}

var errOtherServer = errors.New("the database was restarted or replaced during a batch")

// processInShards runs before and after once each, so that after speaks for the whole batch.
// A shard that fails is queued alone: the others have had their effect.
func (b batch) processInShards(ctx context.Context) error {
	shards := b.shards()
	if shards == nil {
		return b.process(ctx)
	}
	var serverStarted time.Time
	if err := b.runAlone(ctx, b.before, &serverStarted); err != nil {
		return err
	}
	if err := b.runTogether(ctx, shards); err != nil {
		return err
	}
	return b.runAlone(ctx, b.after, &serverStarted)
}

func (b batch) runTogether(ctx context.Context, shards [][]*delivery) error {
	errs := make([]error, len(shards))
	var running sync.WaitGroup
	for i, deliveries := range shards {
		if len(deliveries) == 0 {
			continue
		}
		shard := b
		shard.deliveries = deliveries
		shard.before = nil
		shard.after = nil
		running.Go(func() {
			defer recoverPanic(&errs[i])
			errs[i] = shard.process(ctx)
		})
	}
	running.Wait()
	return cmp.Or(errs...)
}

// runAlone gives a hook a transaction of its own.
// It refuses another server than the first call met: a failover may have lost what the shards committed.
func (b batch) runAlone(ctx context.Context, hook hook, serverStarted *time.Time) error {
	if b.before == nil && b.after == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, limits.TransactionTime)
	defer cancel()
	return pgtx.Run(ctx, b.ledger.db, pgtx.ByIndex, func(tx *sql.Tx) error {
		started, err := postgres.One[time.Time](ctx, tx, `SELECT pg_postmaster_start_time()`)
		if err != nil {
			return err
		}
		if !serverStarted.IsZero() && !started.Equal(*serverStarted) {
			return errOtherServer
		}
		*serverStarted = started
		if hook == nil {
			return nil
		}
		return hook(ctx, tx)
	})
}

// takeTurns keeps a retry from running beside this replica's other transactions, unless its contract is
// Concurrent: the handler expects to see their writes. A retry that is slow loses its turn, and goes on beside them.
func (b batch) takeTurns() (done func()) {
	ordered := slices.DeleteFunc(slices.Clone(b.consumers), func(c *consumer) bool { return c.concurrent })
	if b.origin == fromRetry && len(ordered) > 0 {
		ordered[0].turn.Lock()
		unlock := sync.OnceFunc(ordered[0].turn.Unlock)
		tooSlow := time.AfterFunc(limits.RetryTurn, unlock)
		return func() {
			tooSlow.Stop()
			unlock()
		}
	}

	for _, c := range ordered {
		c.turn.RLock()
	}
	return func() {
		for _, c := range ordered {
			c.turn.RUnlock()
		}
	}
}
