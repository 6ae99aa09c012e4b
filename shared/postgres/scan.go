package postgres

import (
	"database/sql"
	"encoding/json"
	"reflect"
	"time"
)

// scanTargets says where in *row each column goes, by the rules that Each gives.
func scanTargets(row any, columns int) []any {
	value := reflect.ValueOf(row).Elem()
	// A struct that embeds a Scanner is one too, but several columns can only be meant for its fields.
	forFields := columns > 1 && value.Kind() == reflect.Struct
	if forFields || isRecord(value.Type()) {
		return recordTargets(value, columns)
	}
	return []any{columnTarget(value)}
}

func recordTargets(record reflect.Value, columns int) []any {
	exported := fieldTargets(record, func(field reflect.StructField) bool {
		return field.IsExported() || field.Anonymous
	})
	if len(exported) >= columns {
		return exported
	}
	return fieldTargets(record, func(reflect.StructField) bool { return true })
}

func fieldTargets(record reflect.Value, wanted func(reflect.StructField) bool) []any {
	var targets []any
	for i := range record.NumField() {
		field := record.Type().Field(i)
		if !wanted(field) {
			continue
		}
		// reflect lets an unexported field be set only through its address.
		value := reflect.NewAt(field.Type, record.Field(i).Addr().UnsafePointer()).Elem()
		if isRecord(field.Type) {
			targets = append(targets, fieldTargets(value, wanted)...)
		} else {
			targets = append(targets, columnTarget(value))
		}
	}
	return targets
}

func columnTarget(value reflect.Value) any {
	if value.Kind() == reflect.Pointer && isRecord(value.Type().Elem()) {
		return jsonField{pointer: value}
	}
	return value.Addr().Interface()
}

// isRecord reports whether a type is a struct that database/sql cannot fill from one column.
func isRecord(t reflect.Type) bool {
	if t.Kind() != reflect.Struct {
		return false
	}
	isTime := t.ConvertibleTo(reflect.TypeFor[time.Time]())
	isScanner := reflect.PointerTo(t).Implements(reflect.TypeFor[sql.Scanner]())
	return !isTime && !isScanner
}

type jsonField struct{ pointer reflect.Value }

func (f jsonField) Scan(column any) error {
	encoded, present := column.([]byte)
	if !present {
		return nil
	}
	return json.Unmarshal(encoded, f.pointer.Addr().Interface())
}
