package postgres

import (
	"database/sql/driver"
	"encoding/binary"

	"github.com/lib/pq"
)

// Element is what an array parameter can hold.
type Element interface {
	string | int64 | bool | []byte
}

// Array takes one value from each item, as an array parameter for unnest.
func Array[T any, V Element](items []T, value func(T) V) driver.Valuer {
	values := make([]V, len(items))
	for i, item := range items {
		values[i] = value(item)
	}
	return List(values)
}

// List is an array parameter.
func List[V Element](values []V) driver.Valuer {
	if bytes, ok := any(values).([][]byte); ok {
		return byteaArray(bytes)
	}
	return pq.Array(values)
}

// byteaArray travels in PostgreSQL's binary format. As text, every payload
// would be written in hex and parsed twice.
type byteaArray [][]byte

func (a byteaArray) Value() (driver.Value, error) {
	const dimensions, hasNulls, byteaType, lowerBound = 1, 0, 17, 1
	size := 20
	for _, element := range a {
		size += 4 + len(element)
	}
	out := make([]byte, 0, size)
	for _, field := range []uint32{dimensions, hasNulls, byteaType, uint32(len(a)), lowerBound} {
		out = binary.BigEndian.AppendUint32(out, field)
	}
	for _, element := range a {
		out = append(binary.BigEndian.AppendUint32(out, uint32(len(element))), element...)
	}
	return out, nil
}
