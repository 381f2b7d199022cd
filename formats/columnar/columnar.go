// Package columnar reads Parquet and Arrow IPC files into structs. It is apart from package formats
// so that only the jobs that use it link a Parquet library.
//
// A field takes the column named by its parquet tag, else its json tag, else its Go name, whatever
// the letter case, spaces, hyphens and underscores. Every field needs a column unless it is tagged
// `parquet:",optional"` or omitempty; other columns are ignored.
//
//	Go                     read from                              written as
//	bool                   boolean                                the same
//	integers               any integer, if the value fits         the same, by size
//	floats                 floats, integers, decimals             the same, by size
//	string, []byte         strings, binary, decimals              string, binary
//	time.Time              timestamps (UTC if naive), dates       timestamp in microseconds, UTC
//	time.Duration          durations, integers of nanoseconds     int64 of nanoseconds
//	[]T, map[K]V, struct   list, map, struct                      the same
//	*T                     T or null                              T or null
//	type with MarshalText  strings                                string
//
// A null is the zero value of a pointer, string, slice, map or optional field. In any other field it
// makes the row a dead letter, as does a number that does not fit.
package columnar

import (
	"errors"
	"reflect"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/internal/columns"
	"github.com/weirstream/weir/internal/portable"
	"github.com/weirstream/weir/internal/scan"
)

const tag = portable.Tag

// Parquet reads Parquet files. It reads only the columns that T has, and tasks share a file by row groups.
func Parquet[T any]() formats.Format[T] { return newFormat[T](openParquet) }

// Arrow reads Arrow IPC files (Feather) and streams. Tasks share a file by record batches.
func Arrow[T any]() formats.Format[T] { return newFormat[T](openArrow) }

func newFormat[T any](open opener) formats.Format[T] {
	fields, err := columns.Of(reflect.TypeFor[T](), tag)
	return formats.Format[T](scan.New(scan.Spec[T]{
		Err:        err,
		NewDecoder: scan.Refuse[T](errors.New("a Parquet or Arrow file holds many rows, and cannot be read as one message")),
		Table:      table[T]{open: open, fields: fields},
	}))
}
