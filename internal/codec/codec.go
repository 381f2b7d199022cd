// Package codec converts between Go values and Arrow records.
//
// A type is examined once, by reflection, and becomes a tree of columns that
// then copy values by offset, a column at a time. A type that cannot travel
// whole is refused, never emptied.
//
//	Go                           Arrow
//	bool, integers, floats       the same, by size
//	time.Duration                duration[ns]
//	string                       utf8, not validated
//	[]byte, []T, map[K]V         binary, list, map; null for nil
//	[N]byte, [N]T                fixed-size binary, fixed-size list
//	struct                       struct; an embedded field is a field like any other
//	*T                           T, nullable; struct{$pointee} if T is nullable already
//	complex                      struct{$real, $imag}
//	time.Time                    struct{$unix, $nanos, $offset, $zone, $location}
//	struct with MarshalBinary    struct{$binary}
//
// A time keeps its instant and its zone's offset and abbreviation, so it formats
// as it did. It keeps its location too, where the reading machine knows it and
// agrees on that offset. It loses its monotonic reading.
package codec

import (
	"fmt"
	"reflect"
	"sync"
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
)

// Codec converts between values of T and records. It is safe for concurrent use.
type Codec[T any] struct{ *layout }

// A layout is a codec without its type. Go compiles generic code again for each type, in each package
// that uses it, so the work is done here.
type layout struct {
	goType reflect.Type
	schema *arrow.Schema
	row    *structColumn
	flat   bool
}

var layouts sync.Map // reflect.Type to *layout

// For returns the codec of T, or an error that names the field that cannot travel.
func For[T any]() (*Codec[T], error) {
	l, err := layoutOf(reflect.TypeFor[T]())
	if err != nil {
		return nil, err
	}
	return &Codec[T]{l}, nil
}

func layoutOf(t reflect.Type) (*layout, error) {
	if l, ok := layouts.Load(t); ok {
		return l.(*layout), nil
	}
	col, err := derive(t)
	if err != nil {
		return nil, err
	}
	row, ok := col.(*structColumn)
	bare := !ok || t.Kind() != reflect.Struct
	if bare {
		row = newStruct(field{valueName, 0, col})
	}
	l, _ := layouts.LoadOrStore(t, &layout{goType: t, schema: newSchema(row.arrow.Fields(), bare), row: row, flat: pointerFree(t)})
	return l.(*layout), nil
}

// Schema returns the schema of T's records. A struct has a column for each
// field, named by its `weir:"name"` tag or else its Go name; `weir:"-"` leaves a
// field out. Any other type has the one column "value".
func (l *layout) Schema() *arrow.Schema { return l.schema }

// Encode copies rows into a new record. It fails if a column would pass 2 GiB.
func (c *Codec[T]) Encode(rows []T) (arrow.Record, error) { return c.encode(runOf(rows).vector()) }

// narrowFrom is the number of rows from which smaller integers pay for a schema of their own.
const narrowFrom = 1024

// Pack is Encode for a record that only a [Reader] will read. It joins several slices of rows, and
// stores int64 fields in as few bytes as their values need, so the schema varies.
func (c *Codec[T]) Pack(parts ...[]T) (arrow.Record, error) {
	src := vector{runs: make([]run, 0, len(parts))}
	for _, rows := range parts {
		src.add(runOf(rows))
	}
	src.narrow = src.n >= narrowFrom
	return c.encode(src)
}

func (l *layout) encode(src vector) (arrow.Record, error) {
	children, err := l.row.encodeFields(src)
	if err != nil {
		return nil, fmt.Errorf("encode %v: %w", l.goType, err)
	}
	schema, columns := l.schema, make([]arrow.Array, len(children))
	if fields := l.row.narrowed(children); fields != nil {
		schema = arrow.NewSchema(fields, new(schema.Metadata()))
	}
	for i, data := range children {
		columns[i] = array.MakeFromData(data)
	}
	return array.NewRecord(schema, columns, int64(src.n)), nil
}

// Detach makes *v own its memory: it clones strings, so that they pin no large
// buffer, and copies slices, maps and pointees. Fields tagged `weir:"-"` are
// left as they are.
func (c *Codec[T]) Detach(v *T) {
	if !c.flat {
		c.row.detach(unsafe.Pointer(v))
	}
}

// Flat reports whether T holds no pointers at all, so that Detach does nothing.
func (l *layout) Flat() bool { return l.flat }

// Reader reads the rows of one record. It is safe for concurrent use, and stays
// valid after the record is released.
type Reader[T any] struct{ reader }

type reader struct {
	layout  *layout
	columns []arrow.ArrayData // by field; nil where the record lacks it
	rows    int
}

// Reader returns a reader of rec. Fields are matched by name at any depth: those
// that rec lacks are zero, those that T lacks are ignored, and numbers may widen.
func (c *Codec[T]) Reader(rec arrow.Record) (*Reader[T], error) {
	r := new(Reader[T])
	return r, r.open(c.layout, rec)
}

func (r *reader) open(l *layout, rec arrow.Record) error {
	schema := rec.Schema()
	if schema != l.schema {
		if err := (matcher{}).schemas(schema, l.schema); err != nil {
			return fmt.Errorf("read rows as %v: %w", l.goType, err)
		}
	}
	*r = reader{layout: l, columns: make([]arrow.ArrayData, len(l.row.fields)), rows: int(rec.NumRows())}
	for i, f := range l.row.fields {
		if at := findField(schema, f.name, i); at >= 0 {
			r.columns[i] = rec.Column(at).Data()
			r.columns[i].Retain()
		}
	}
	return nil
}

// Len returns the number of rows in the record.
func (r *reader) Len() int { return r.rows }

// Read overwrites dst with the len(dst) rows that start at row from. Strings are
// views of the record; byte slices, slices, maps and pointees are fresh.
func (r *Reader[T]) Read(dst []T, from int) error {
	clear(dst)
	return r.read(runOf(dst), from)
}

func (r *reader) read(dst run, from int) error {
	if err := checkRange(from, from+dst.n, r.rows); err != nil {
		return err
	}
	for i, src := range r.columns {
		if src == nil {
			continue
		}
		if err := r.layout.row.fields[i].decode(src, from, dst); err != nil {
			return fmt.Errorf("read rows as %v: %w", r.layout.goType, err)
		}
	}
	return nil
}

func checkRange(from, to, rows int) error {
	if from < 0 || to < from || to > rows {
		return fmt.Errorf("rows %d to %d are outside a record of %d", from, to, rows)
	}
	return nil
}
