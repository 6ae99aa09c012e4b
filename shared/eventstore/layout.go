package eventstore

import (
	"database/sql"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/lib/pq"
)

// This file finds out, from the tags of a state and an event, which field goes into which column.

type layout struct {
	event, state columns
	typeField    []int // in the event
}

type column struct {
	name   string
	field  []int // the way to it through nested structs
	of     reflect.Type
	option string // what follows the name in its tag
}

type columns []column

// layouts remembers each layout under its layoutKey.
var layouts sync.Map

type layoutKey struct {
	state, event reflect.Type
	key          string
}

func layoutOf[S any, E Event](key string) (layout, error) {
	k := layoutKey{state: reflect.TypeFor[S](), event: reflect.TypeFor[E](), key: key}
	if known, found := layouts.Load(k); found {
		return known.(layout), nil
	}
	l, err := newLayout(k)
	if err != nil {
		return layout{}, err
	}
	layouts.Store(k, l)
	return l, nil
}

func newLayout(k layoutKey) (layout, error) {
	if k.state.Kind() != reflect.Struct || k.event.Kind() != reflect.Struct {
		return layout{}, errors.New("the state and the event must be structs, and no pointers")
	}
	event, untagged := findColumns(k.event, nil)
	if len(untagged) > 0 { // it would be there after an Update, and gone after a Load
		return layout{}, fmt.Errorf("the field %s of %s would not be stored; export it, and give it a db tag",
			untagged[0], k.event)
	}
	for _, c := range event {
		if slices.Contains([]string{k.key, "version", "at"}, c.name) {
			return layout{}, fmt.Errorf("no field of %s may have the column %s; its Header has that", k.event, c.name)
		}
	}
	typed := slices.IndexFunc(event, func(c column) bool { return c.of == reflect.TypeFor[Type]() })
	if typed < 0 {
		return layout{}, fmt.Errorf("%s needs a field of the type eventstore.Type", k.event)
	}

	state, _ := findColumns(k.state, nil)
	state = slices.DeleteFunc(state, func(c column) bool { return c.name == k.key }) // the store writes that itself
	for _, c := range slices.Concat(event, state) {
		if err := c.check(); err != nil {
			return layout{}, err
		}
	}
	return layout{event: event, state: state, typeField: event[typed].field}, nil
}

func (c column) check() error {
	if c.option != "" && c.option != "omitzero" {
		return fmt.Errorf("the tag of the column %s has %s, and the only option is omitzero", c.name, c.option)
	}
	if !canBeRead(c.of) {
		return fmt.Errorf("a %s cannot be read back from the column %s; use a type that is an sql.Scanner, "+
			"such as pq.StringArray, or in a state leave the tag off", c.of, c.name)
	}
	return nil
}

// canBeRead keeps an event from being written that no load could get past.
func canBeRead(t reflect.Type) bool {
	if t == reflect.TypeFor[time.Time]() || reflect.PointerTo(t).Implements(reflect.TypeFor[sql.Scanner]()) {
		return true
	}
	switch t.Kind() {
	case reflect.Pointer:
		return canBeRead(t.Elem())
	case reflect.Slice:
		return t.Elem().Kind() == reflect.Uint8
	case reflect.Map, reflect.Struct, reflect.Array, reflect.Interface:
		return false
	}
	return true
}

// findColumns also names the fields that have no column.
func findColumns(record reflect.Type, way []int) (found columns, untagged []string) {
	for i := range record.NumField() {
		field := record.Field(i)
		way := append(slices.Clone(way), i)
		name, option, _ := strings.Cut(field.Tag.Get("db"), ",")
		isGroup := field.Type.Kind() == reflect.Struct && field.Type != reflect.TypeFor[time.Time]()
		switch {
		case field.Type == reflect.TypeFor[Header]() && field.Anonymous:
		case name != "" && name != "-" && field.IsExported():
			found = append(found, column{name: name, field: way, of: field.Type, option: option})
		case isGroup && (field.IsExported() || field.Anonymous):
			inner, innerUntagged := findColumns(field.Type, way)
			found = append(found, inner...)
			untagged = append(untagged, innerUntagged...)
		default:
			untagged = append(untagged, field.Name)
		}
	}
	return found, untagged
}

func (s store[S, E]) typeOf(e E) Type {
	return Type(reflect.ValueOf(e).FieldByIndex(s.typeField).String())
}

// names are the quoted names, each after a prefix such as "e.".
func (all columns) names(prefix string) []string {
	names := make([]string, len(all))
	for i, c := range all {
		names[i] = prefix + quote(c.name)
	}
	return names
}

// quote lets a name be a reserved word, such as order. A table's name may begin with its schema.
func quote(name string) string {
	parts := strings.Split(name, ".")
	for i, part := range parts {
		parts[i] = pq.QuoteIdentifier(part)
	}
	return strings.Join(parts, ".")
}

func list(items []string) string { return strings.Join(items, ", ") }
