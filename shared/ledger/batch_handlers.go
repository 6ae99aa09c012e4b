package ledger

import (
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger/core"
)

// Handler is a batch handler: core.BatchHandler.
type Handler[T events.Data] = core.BatchHandler[T]

// Local is a business effect in the service's own database.
func Local[T events.Data](handle Handler[T]) Effect[T] { return core.Local(handle) }

// Projection fills a table of its own, whose rows are told apart by the column key.
func Projection[T events.Data](table, key string, handle Handler[T]) Effect[T] {
	return core.Projection(table, key, handle)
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
	for _, m := range batch {
		if subject := m.Data.Subject(); wanted[subject] {
			first, wanted[subject] = append(first, m), false
		}
	}
	return first
}
