package eventstore

import (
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
		if !c.omitZero || !field.IsZero() {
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

// recordOf makes a struct of scanned cells. NULL becomes the zero value, and each time is in UTC.
func recordOf[T any](scanned cells, all columns) T {
	var record T
	fields := reflect.ValueOf(&record).Elem()
	for i, c := range all {
		value := reflect.ValueOf(scanned[i]).Elem()
		if value.IsNil() {
			continue
		}
		switch at := value.Interface().(type) {
		case *time.Time:
			*at = at.UTC()
		case **time.Time:
			**at = (*at).UTC()
		}
		fields.FieldByIndex(c.field).Set(value.Elem())
	}
	return record
}

// differingColumn names the first column in which two structs would be stored differently, or is empty.
func differingColumn[T any](a, b T, all columns) string {
	ofB := valuesOf(b, all)
	for i, ofA := range valuesOf(a, all) {
		if !reflect.DeepEqual(asStored(ofA), asStored(ofB[i])) {
			return all[i].name
		}
	}
	return ""
}

func asStored(value any) driver.Value {
	converted, err := driver.DefaultParameterConverter.ConvertValue(value)
	if err != nil { // only its driver knows the type
		return value
	}
	if at, isTime := converted.(time.Time); isTime {
		return at.Round(time.Microsecond).UTC()
	}
	return converted
}
