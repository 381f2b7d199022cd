// Package portable maps structs to the Arrow records that Parquet files are written from. Unlike those of
// package codec, they use only types that other tools understand.
package portable

import (
	"cmp"
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/weirstream/weir/internal/columns"
)

// Tag is the struct tag that names a column.
const Tag = "parquet"

// A Mapping turns structs into Arrow records whose types Parquet can store and other tools
// understand, and that package columnar reads back. It is safe for concurrent use.
type Mapping[T any] struct {
	schema *arrow.Schema
	row    column
}

// NewMapping returns the mapping of T, or an error that names a field with no such type.
func NewMapping[T any]() (*Mapping[T], error) {
	row, err := structColumn(reflect.TypeFor[T](), nil)
	if err != nil {
		return nil, err
	}
	return &Mapping[T]{arrow.NewSchema(row.Type.(*arrow.StructType).Fields(), nil), row}, nil
}

// Schema returns the schema of the records.
func (m *Mapping[T]) Schema() *arrow.Schema { return m.schema }

// Record copies rows into a new record. A string that is not UTF-8, which other tools would refuse
// along with its whole file, is an error. Keep a record's strings under 2 GiB in all.
func (m *Mapping[T]) Record(rows []T) (arrow.Record, error) {
	builder := array.NewBuilder(memory.DefaultAllocator, m.row.Type).(*array.StructBuilder)
	builder.Reserve(len(rows))
	for _, row := range reflect.ValueOf(rows).Seq2() {
		if err := m.row.add(builder, row); err != nil {
			return nil, err
		}
	}
	return array.RecordFromStructArray(builder.NewStructArray(), m.schema), nil
}

// A column is the Arrow form of a Go type. Its add appends one addressable value.
type column struct {
	arrow.Field
	add func(b array.Builder, v reflect.Value) error
}

var scalarColumns = map[reflect.Kind]column{
	reflect.Bool:    scalar(arrow.FixedWidthTypes.Boolean, reflect.Value.Bool),
	reflect.Int:     scalar(arrow.PrimitiveTypes.Int64, reflect.Value.Int),
	reflect.Int8:    scalar(arrow.PrimitiveTypes.Int8, load[int8]),
	reflect.Int16:   scalar(arrow.PrimitiveTypes.Int16, load[int16]),
	reflect.Int32:   scalar(arrow.PrimitiveTypes.Int32, load[int32]),
	reflect.Int64:   scalar(arrow.PrimitiveTypes.Int64, reflect.Value.Int),
	reflect.Uint:    scalar(arrow.PrimitiveTypes.Uint64, reflect.Value.Uint),
	reflect.Uint8:   scalar(arrow.PrimitiveTypes.Uint8, load[uint8]),
	reflect.Uint16:  scalar(arrow.PrimitiveTypes.Uint16, load[uint16]),
	reflect.Uint32:  scalar(arrow.PrimitiveTypes.Uint32, load[uint32]),
	reflect.Uint64:  scalar(arrow.PrimitiveTypes.Uint64, reflect.Value.Uint),
	reflect.Float32: scalar(arrow.PrimitiveTypes.Float32, load[float32]),
	reflect.Float64: scalar(arrow.PrimitiveTypes.Float64, reflect.Value.Float),
	reflect.String:  text(func(v reflect.Value) (string, error) { return v.String(), nil }),
}

func load[V any](v reflect.Value) V { return *(*V)(v.Addr().UnsafePointer()) }

func scalar[V any](dataType arrow.DataType, value func(reflect.Value) V) column {
	return column{arrow.Field{Type: dataType}, func(b array.Builder, v reflect.Value) error {
		b.(interface{ Append(V) }).Append(value(v))
		return nil
	}}
}

func text(value func(reflect.Value) (string, error)) column {
	return column{arrow.Field{Type: arrow.BinaryTypes.String}, func(b array.Builder, v reflect.Value) error {
		s, err := value(v)
		if err == nil && !utf8.ValidString(s) {
			err = fmt.Errorf("%.40q is not UTF-8: use a []byte for it", s)
		}
		b.(*array.StringBuilder).Append(s)
		return err
	}}
}

// columnFor derives the column of a type that lies within the outer ones.
func columnFor(t reflect.Type, outer []reflect.Type) (column, error) {
	if slices.Contains(outer, t) {
		return column{}, fmt.Errorf("%v contains itself, which Parquet cannot store", t)
	}
	outer = append(outer, t)
	switch {
	case t == reflect.TypeFor[time.Time]():
		return scalar(arrow.FixedWidthTypes.Timestamp_us, func(v reflect.Value) arrow.Timestamp {
			return arrow.Timestamp(load[time.Time](v).UnixMicro())
		}), nil
	case reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return text(func(v reflect.Value) (string, error) {
			s, err := v.Addr().Interface().(encoding.TextMarshaler).MarshalText()
			return string(s), err
		}), nil
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return nullable(scalar(arrow.BinaryTypes.Binary, reflect.Value.Bytes)), nil
	case t.Kind() == reflect.Pointer:
		elem, err := columnFor(t.Elem(), outer)
		return nullable(column{elem.Field, func(b array.Builder, v reflect.Value) error { return elem.add(b, v.Elem()) }}), err
	case t.Kind() == reflect.Slice:
		return listColumn(t, outer)
	case t.Kind() == reflect.Map:
		return mapColumn(t, outer)
	case t.Kind() == reflect.Struct:
		return structColumn(t, outer)
	}
	if c, ok := scalarColumns[t.Kind()]; ok {
		return c, nil
	}
	return column{}, fmt.Errorf(`%v has no Parquet type: change it, or tag the field parquet:"-"`, t)
}

// nullable writes nil as null.
func nullable(c column) column {
	return column{arrow.Field{Type: c.Type, Nullable: true}, func(b array.Builder, v reflect.Value) error {
		if v.IsNil() {
			b.AppendNull()
			return nil
		}
		return c.add(b, v)
	}}
}

func structColumn(t reflect.Type, outer []reflect.Type) (column, error) {
	fields, err := columns.Of(t, Tag)
	if err != nil {
		return column{}, err
	}
	parts, arrowFields := make([]column, len(fields)), make([]arrow.Field, len(fields))
	for i, field := range fields {
		if parts[i], err = columnFor(field.Type, outer); err != nil {
			return column{}, fmt.Errorf("column %s: %w", field.Name, err)
		}
		arrowFields[i] = arrow.Field{Name: field.Name, Type: parts[i].Type, Nullable: parts[i].Nullable}
	}
	return column{arrow.Field{Type: arrow.StructOf(arrowFields...)}, func(b array.Builder, v reflect.Value) error {
		builder := b.(*array.StructBuilder)
		builder.Append(true)
		for i := range parts {
			if err := parts[i].add(builder.FieldBuilder(i), v.FieldByIndex(fields[i].Index)); err != nil {
				return fmt.Errorf("column %s: %w", fields[i].Name, err)
			}
		}
		return nil
	}}, nil
}

func listColumn(t reflect.Type, outer []reflect.Type) (column, error) {
	elem, err := columnFor(t.Elem(), outer)
	if err != nil {
		return column{}, err
	}
	return nullable(column{arrow.Field{Type: arrow.ListOf(elem.Type)}, func(b array.Builder, v reflect.Value) error {
		builder := b.(*array.ListBuilder)
		builder.Append(true)
		for i := range v.Len() {
			if err := elem.add(builder.ValueBuilder(), v.Index(i)); err != nil {
				return err
			}
		}
		return nil
	}}), nil
}

// mapColumn writes entries in the order of their keys' text, so that equal rows give equal files.
func mapColumn(t reflect.Type, outer []reflect.Type) (column, error) {
	key, keyErr := columnFor(t.Key(), outer)
	item, itemErr := columnFor(t.Elem(), outer)
	if err := cmp.Or(keyErr, itemErr); err != nil {
		return column{}, err
	}
	if key.Nullable {
		return column{}, fmt.Errorf("the keys of %v may be nil, which Parquet cannot store", t)
	}
	return nullable(column{arrow.Field{Type: arrow.MapOf(key.Type, item.Type)}, func(b array.Builder, v reflect.Value) error {
		builder := b.(*array.MapBuilder)
		builder.Append(true)
		var entries [][2]reflect.Value
		for at := v.MapRange(); at.Next(); {
			entry := [2]reflect.Value{reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()}
			entry[0].SetIterKey(at)
			entry[1].SetIterValue(at)
			entries = append(entries, entry)
		}
		slices.SortFunc(entries, func(a, b [2]reflect.Value) int { return strings.Compare(fmt.Sprint(a[0]), fmt.Sprint(b[0])) })
		for _, entry := range entries {
			if err := cmp.Or(key.add(builder.KeyBuilder(), entry[0]), item.add(builder.ItemBuilder(), entry[1])); err != nil {
				return err
			}
		}
		return nil
	}}), nil
}
