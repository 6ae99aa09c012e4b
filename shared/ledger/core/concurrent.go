package core

import (
	"cmp"
	"context"
	"database/sql"
	"hash/crc32"
	"maps"
	"slices"
	"sync"

	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/shared/limits"
)

// One transaction keeps one PostgreSQL process busy, and only while we are not
// busy ourselves. So if every contract is Concurrent, a large batch is split by
// subject into groups, whose transactions run at the same time.

// groups splits a batch. It returns nil if the batch has to stay whole.
func (b batch) groups() (groups [][]*delivery) {
	if len(b.deliveries) < limits.ConcurrentFrom || slices.ContainsFunc(b.consumers, func(c *consumer) bool { return !c.concurrent }) {
		return nil
	}
	groups = make([][]*delivery, limits.ConcurrentTransactions)
	subjects := make(map[identity]string, len(b.deliveries))
	for _, d := range b.deliveries {
		// Without a subject a message may be about anyone. And of two that share an id, the first must win.
		if d.about == "" || cmp.Or(subjects[d.identity()], d.about) != d.about {
			return nil
		}
		i := crc32.ChecksumIEEE([]byte(d.about)) % limits.ConcurrentTransactions
		groups[i], subjects[d.identity()] = append(groups[i], d), d.about
	}
	return groups
}

// processGroups runs before and after once each, so that after speaks for the whole batch.
func (b batch) processGroups(ctx context.Context, groups [][]*delivery) error {
	if err := b.runAlone(ctx, b.before); err != nil {
		return err
	}
	errs, failed := make([]error, len(groups)), make([]Failures, len(groups))
	var running sync.WaitGroup
	for i, deliveries := range groups {
		failed[i] = maps.Clone(b.failed)
		group := b
		group.deliveries, group.failed, group.before, group.after = deliveries, failed[i], nil, nil
		running.Go(func() { _, errs[i] = group.process(ctx) })
	}
	running.Wait()
	for _, found := range failed {
		maps.Copy(b.failed, found)
	}
	if err := cmp.Or(errs...); err != nil {
		return err
	}
	return b.runAlone(ctx, b.after)
}

// runAlone gives a hook a transaction of its own, which finishes even if ctx ends.
func (b batch) runAlone(ctx context.Context, hook func(ctx context.Context, tx *sql.Tx, from, to int) error) error {
	if hook == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), limits.TransactionTime)
	defer cancel()
	err := pgtx.Run(ctx, b.ledger.db, pgtx.ByIndex, func(tx *sql.Tx) error { return hook(ctx, tx, 0, len(b.deliveries)) })
	if err != nil {
		for _, c := range b.consumers {
			c.health.noteTrouble(err)
		}
	}
	return err
}
