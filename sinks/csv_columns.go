package sinks

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strconv"
	"time"

	"github.com/weirstream/weir/internal/columns"
)

type csvColumn struct {
	name   string
	index  []int // of the field; nil for the whole row
	format func(dst []byte, v reflect.Value) ([]byte, error)
	isText bool // a cell can hold any text
}

func csvColumns(t reflect.Type) ([]csvColumn, error) {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if !columns.Has(t) {
		return []csvColumn{newCSVColumn("value", nil, t)}, nil
	}
	fields, err := columns.Of(t, "csv")
	all := make([]csvColumn, len(fields))
	for i, field := range fields {
		all[i] = newCSVColumn(field.Name, field.Index, field.Type)
	}
	return all, err
}

func newCSVColumn(name string, index []int, t reflect.Type) csvColumn {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	c := csvColumn{name: name, index: index}
	plain := func(format func([]byte, reflect.Value) []byte) {
		c.format = func(dst []byte, v reflect.Value) ([]byte, error) { return format(dst, v), nil }
	}
	switch zero := reflect.Zero(t); {
	case t == reflect.TypeFor[time.Time]():
		plain(func(dst []byte, v reflect.Value) []byte {
			return (*time.Time)(v.Addr().UnsafePointer()).AppendFormat(dst, time.RFC3339Nano)
		})
	case t == reflect.TypeFor[time.Duration]():
		plain(func(dst []byte, v reflect.Value) []byte { return append(dst, time.Duration(v.Int()).String()...) })
	case columns.MarshalsItself(t):
		c.format, c.isText = appendJSONCell, true
	case t.Kind() == reflect.String:
		plain(func(dst []byte, v reflect.Value) []byte { return append(dst, v.String()...) })
		c.isText = true
	case t.Kind() == reflect.Bool:
		plain(func(dst []byte, v reflect.Value) []byte { return strconv.AppendBool(dst, v.Bool()) })
	case zero.CanInt():
		plain(func(dst []byte, v reflect.Value) []byte { return strconv.AppendInt(dst, v.Int(), 10) })
	case zero.CanUint():
		plain(func(dst []byte, v reflect.Value) []byte { return strconv.AppendUint(dst, v.Uint(), 10) })
	case zero.CanFloat():
		bits := t.Bits()
		plain(func(dst []byte, v reflect.Value) []byte { return strconv.AppendFloat(dst, v.Float(), 'f', -1, bits) })
	default:
		c.format, c.isText = appendJSONCell, true
	}
	return c
}

// append appends the column's cell in an addressable row.
func (c *csvColumn) append(dst []byte, row reflect.Value) ([]byte, error) {
	v := pointee(row)
	if v.IsValid() && c.index != nil {
		v = pointee(v.FieldByIndex(c.index))
	}
	if !v.IsValid() {
		return dst, nil
	}
	return c.format(dst, v)
}

// pointee follows pointers. It returns the invalid value if one is nil.
func pointee(v reflect.Value) reflect.Value {
	for v.Kind() == reflect.Pointer {
		v = v.Elem()
	}
	return v
}

// appendJSONCell appends a value's JSON, or the text itself if that is a string, or nothing if it is null.
func appendJSONCell(dst []byte, v reflect.Value) ([]byte, error) {
	encoded, err := appendJSON(nil, []any{v.Addr().Interface()})
	if err != nil {
		return dst, err
	}
	var text string
	if encoded[0] == '"' || encoded[0] == 'n' {
		err := json.Unmarshal(encoded, &text)
		return append(dst, text...), err
	}
	return append(dst, bytes.TrimSuffix(encoded, []byte("\n"))...), nil
}
