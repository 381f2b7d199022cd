// Package parquet writes rows to Parquet files, exactly once:
//
//	sales.WriteTo(parquet.Files[Sale]("sales").RollAge(time.Minute))
//
// It is apart from package sinks so that only the jobs that use it link a Parquet library.
package parquet

import (
	"bufio"
	"fmt"
	"io"
	"iter"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/compress"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"

	"github.com/weirstream/weir/internal/codec"
	"github.com/weirstream/weir/internal/portable"
	"github.com/weirstream/weir/sinks"
)

// groupRows is the size of a row group, which is the unit by which readers share a file.
const groupRows = 1 << 19

// Files writes rows of a struct type to .parquet files in a folder, compressed with Snappy. Package
// formats/columnar says how fields become columns.
func Files[T any](dir string) sinks.FileSink[T] { return sinks.Files[T](dir, newFormat[T]()) }

// A format's header is an Arrow schema, and its chunks are Arrow records.
type format[T any] struct {
	mapping *portable.Mapping[T]
	header  []byte
	err     error
}

func newFormat[T any]() format[T] {
	mapping, err := portable.NewMapping[T]()
	if err != nil {
		return format[T]{err: err}
	}
	return format[T]{mapping: mapping, header: codec.MarshalSchema(mapping.Schema())}
}

func (format[T]) Extension() string         { return ".parquet" }
func (f format[T]) Header() ([]byte, error) { return f.header, f.err }

func (f format[T]) Encode(dst []byte, rows []T) ([]byte, error) {
	record, err := f.mapping.Record(rows)
	if err != nil {
		return dst, err
	}
	return codec.Marshal(dst, record)
}

// Write makes up for the library, which panics at some failed writes and ignores others. A
// bufio.Writer remembers the first of them.
func (format[T]) Write(w io.Writer, header []byte, chunks iter.Seq[[]byte]) (err error) {
	buffered := bufio.NewWriter(w)
	defer func() {
		if failure := recover(); failure != nil {
			err = fmt.Errorf("encode Parquet: %v", failure)
		}
		if failedWrite := buffered.Flush(); failedWrite != nil {
			err = failedWrite
		}
	}()
	return write(buffered, header, chunks)
}

func write(w io.Writer, header []byte, chunks iter.Seq[[]byte]) error {
	schema, err := codec.UnmarshalSchema(header)
	if err != nil {
		return err
	}
	properties, err := propertiesOf(schema)
	if err != nil {
		return err
	}
	file, err := pqarrow.NewFileWriter(schema, w, properties, pqarrow.DefaultWriterProps())
	if err != nil {
		return err
	}
	for chunk := range chunks {
		record, err := codec.Unmarshal(chunk)
		if err != nil {
			return err
		}
		if err := file.WriteBuffered(record); err != nil {
			return err
		}
	}
	return file.Close()
}

// propertiesOf gives only text a dictionary. Numbers and times seldom repeat, and finding that out for
// each row group would take longer than all the rest.
func propertiesOf(schema *arrow.Schema) (*parquet.WriterProperties, error) {
	stored, err := pqarrow.ToParquet(schema, nil, pqarrow.DefaultWriterProps())
	if err != nil {
		return nil, err
	}
	options := []parquet.WriterProperty{parquet.WithCompression(compress.Codecs.Snappy), parquet.WithMaxRowGroupLength(groupRows)}
	for i := range stored.NumColumns() {
		column := stored.Column(i)
		options = append(options, parquet.WithDictionaryFor(column.Path(), column.PhysicalType() == parquet.Types.ByteArray))
	}
	return parquet.NewWriterProperties(options...), nil
}
