package wire

import (
	"database/sql/driver"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"
)

// Value is a parameter or a column, as text, whichever format it was sent in.
type Value struct {
	Text   string
	Quoted bool // SQL would write it in quotes
	IsTime bool
}

// typeMaps spares each value the making of one. A map is not safe for two goroutines.
var typeMaps = sync.Pool{New: func() any { return pgtype.NewMap() }}

func readRow(columns []pgproto3.FieldDescription, values [][]byte) []Value {
	row := make([]Value, min(len(columns), len(values)))
	for i := range row {
		row[i] = readValue(columns[i].DataTypeOID, columns[i].Format, values[i])
	}
	return row
}

func readValue(typeOID uint32, format int16, raw []byte) Value {
	if raw == nil {
		return Value{Text: "NULL"}
	}
	switch typeOID {
	case pgtype.BoolOID, pgtype.ByteaOID, pgtype.TimestamptzOID, pgtype.TimestampOID:
		return decode(typeOID, format, raw)
	}

	v := Value{Text: string(raw)}
	if format == pgproto3.BinaryFormat {
		v = decode(typeOID, format, raw)
	}
	v.Quoted = !isNumber(typeOID)
	return v
}

func isNumber(typeOID uint32) bool {
	switch typeOID {
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.Float4OID, pgtype.Float8OID, pgtype.NumericOID:
		return true
	}
	return false
}

// decode leaves a value as it was sent if its type is the user's own, as an enum is.
func decode(typeOID uint32, format int16, raw []byte) Value {
	types := typeMaps.Get().(*pgtype.Map)
	defer typeMaps.Put(types)

	asSent := Value{Text: string(raw), Quoted: true}
	t, known := types.TypeForOID(typeOID)
	if !known {
		return asSent
	}
	decoded, err := t.Codec.DecodeDatabaseSQLValue(types, typeOID, format, raw)
	if _, isArray := t.Codec.(*pgtype.ArrayCodec); isArray {
		decoded, err = arrayText(types, t, format, raw)
	}
	if err != nil {
		return asSent
	}

	switch v := decoded.(type) {
	case bool:
		return Value{Text: fmt.Sprint(v)}
	case []byte:
		return Value{Text: string(v), Quoted: true}
	case time.Time:
		if typeOID == pgtype.DateOID {
			return Value{Text: v.Format(time.DateOnly), Quoted: true}
		}
		return Value{Text: v.UTC().Format("2006-01-02 15:04:05.999999Z07"), Quoted: true, IsTime: true}
	}
	return Value{Text: fmt.Sprint(decoded), Quoted: true}
}

func arrayText(types *pgtype.Map, t *pgtype.Type, format int16, raw []byte) (driver.Value, error) {
	elements, err := t.Codec.DecodeValue(types, t.OID, format, raw)
	if err != nil {
		return nil, err
	}
	return types.Encode(t.OID, pgproto3.TextFormat, elements, nil)
}
