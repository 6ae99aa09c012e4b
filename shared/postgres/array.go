package postgres

import (
	"database/sql/driver"
	"strings"

	"github.com/lib/pq"
)

// element is what an array parameter can hold.
type element interface {
	string | int64 | bool | []byte
}

// Array takes one value from each item, as an array parameter for unnest.
func Array[T any, V element](items []T, value func(T) V) driver.Valuer {
	values := make([]V, len(items))
	for i, item := range items {
		values[i] = value(item)
	}
	return List(values)
}

// List is an array parameter.
func List[V element](values []V) driver.Valuer {
	switch typed := any(values).(type) {
	case [][]byte:
		return append(pq.ByteaArray{}, typed...) // none is an empty array, and not null
	case []string:
		return textArray(typed)
	}
	return pq.Array(values)
}

// textArray is pq.StringArray without its regrowing and copying, which show in a batch's profile.
type textArray []string

var escaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func (a textArray) Value() (driver.Value, error) {
	if len(a) == 0 {
		return "{}", nil
	}
	var out strings.Builder
	out.Grow(len(a) * (len(a[0]) + 4))
	separator := `{"`
	for _, text := range a {
		if strings.IndexByte(text, '"') >= 0 || strings.IndexByte(text, '\\') >= 0 {
			text = escaper.Replace(text)
		}
		out.WriteString(separator)
		out.WriteString(text)
		separator = `","`
	}
	out.WriteString(`"}`)
	return out.String(), nil
}
