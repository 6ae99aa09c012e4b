package eventstore

import (
	"database/sql"
	"database/sql/driver"
	"reflect"
	"strconv"
	"time"
)

// This file moves values between structs and rows.

// arguments collects those of one statement.
type arguments []any

// add returns the placeholders of the values.
func (a *arguments) add(values ...any) (placeholders []string) {
	for _, value := range values {
		*a = append(*a, value)
		placeholders = append(placeholders, "$"+strconv.Itoa(len(*a)))
	}
	return placeholders
}

// valuesOf is what a struct stores in its columns.
func valuesOf[T any](record T, all columns) []any {
	fields := reflect.ValueOf(record)
	values := make([]any, len(all))
	for i, c := range all {
		field := fields.FieldByIndex(c.field)
		if c.option != "omitzero" || !field.IsZero() {
			values[i] = field.Interface()
		}
	}
	return values
}

// cells take the columns of one row. Each is a pointer to a pointer, which NULL leaves nil.
type cells []any

func newCells(all columns) cells {
	targets := make(cells, len(all))
	for i, c := range all {
		targets[i] = reflect.New(reflect.PointerTo(c.of)).Interface()
	}
	return targets
}

// recordOf makes a struct of scanned cells. NULL becomes the zero value.
func recordOf[T any](scanned cells, all columns) T {
	var record T
	fields := reflect.ValueOf(&record).Elem()
	for i, c := range all {
		if pointer := reflect.ValueOf(scanned[i]).Elem(); !pointer.IsNil() {
			fields.FieldByIndex(c.field).Set(pointer.Elem())
		}
	}
	return withStoredTimes(record, all)
}

// values has nil for NULL.
func (c cells) values() []any {
	values := make([]any, len(c))
	for i, cell := range c {
		if pointer := reflect.ValueOf(cell).Elem(); !pointer.IsNil() {
			values[i] = pointer.Elem().Interface()
		}
	}
	return values
}

// withStoredTimes makes each time the same whether it is about to be written or has been read.
func withStoredTimes[T any](record T, all columns) T {
	fields := reflect.ValueOf(&record).Elem()
	for _, c := range all {
		switch field := fields.FieldByIndex(c.field).Addr().Interface().(type) {
		case *time.Time:
			*field = asStoredTime(*field)
		case *sql.NullTime:
			field.Time = asStoredTime(field.Time)
		case *sql.Null[time.Time]:
			field.V = asStoredTime(field.V)
		case **time.Time:
			if *field != nil {
				*field = new(asStoredTime(**field))
			}
		}
	}
	return record
}

func asStoredTime(t time.Time) time.Time { return t.UTC().Truncate(time.Microsecond) }

// plain is a field's value as database/sql passes it on: nil, a number, a text, a time and so on.
func plain(value any) driver.Value {
	converted, err := driver.DefaultParameterConverter.ConvertValue(value)
	if err != nil { // a write of it fails too, and says why
		return value
	}
	return converted
}
