package ledger

import (
	"slices"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger/core"
)

// Start with Handle or Project, whose handlers take one message. This file is
// for a handler that takes a whole batch, to write it with set-based SQL.

// Handler is a batch handler. See core.BatchHandler.
type Handler[T events.Data] = core.BatchHandler[T]

// Local is Handle for an effect that has only a batch handler.
func Local[T events.Data](handle Handler[T]) Effect[T] { return Handle[T](nil).InBatches(handle) }

// Projection is Project for an effect that has only a batch handler.
func Projection[T events.Data](table, key string, handle Handler[T]) Effect[T] {
	return Project[T](table, key, nil).InBatches(handle)
}

// Subjects lists whom or what each message is about.
func Subjects[T events.Data](batch []Message[T]) []string {
	subjects := make([]string, len(batch))
	for i, m := range batch {
		subjects[i] = m.Data.Subject()
	}
	return subjects
}

// FirstFor keeps the first message about each of the given subjects.
func FirstFor[T events.Data](subjects []string, batch []Message[T]) (first []Message[T]) {
	wanted := make(map[string]bool, len(subjects))
	for _, subject := range subjects {
		wanted[subject] = true
	}
	first = slices.Grow(first, len(subjects))
	for _, m := range batch {
		if subject := m.Data.Subject(); wanted[subject] {
			first, wanted[subject] = append(first, m), false
		}
	}
	return first
}
