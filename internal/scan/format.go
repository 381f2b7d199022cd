// Package scan cuts streams of bytes into records and decodes them into rows. It is the machinery
// behind package formats, and gives the file source what it needs to read a file in parts.
package scan

import (
	"errors"
	"fmt"
	"io"
	"unsafe"
)

// MaxRecord is the size in bytes of the largest record that a scan decodes.
const MaxRecord = 32 << 20

// A Decoder sets *row, which is zero, from one record. It serves one goroutine.
type Decoder[T any] func(record string, row *T) error

// A VectorDecoder is a quicker way for a Decoder's usual lines. It sets the first n of rows, which are
// zero, from the n whole lines that take up length bytes at the start of text. The rows share no memory
// with the text. It may stop anywhere, and leaves the other rows zero.
type VectorDecoder[T any] func(text string, rows []T) (n, length int)

var (
	// ErrNoRow, from a Decoder, says that the record is layout and not data.
	ErrNoRow = errors.New("the record holds no values")
	// ErrMore, from a Spec's Header, asks for more text.
	ErrMore = errors.New("the header is incomplete")
)

// A Spec describes a format.
type Spec[T any] struct {
	// Err says why the format cannot be used.
	Err error
	// NewDecoder makes a decoder of messages and, if there is no Header, of lines.
	NewDecoder func() Decoder[T]
	// NewVectorDecoder may be set beside it, for lines.
	NewVectorDecoder func() VectorDecoder[T]
	// Header, if set, learns from the start of a stream how to read the rest. Once it has an answer,
	// more text does not change it.
	Header func(text string, ended bool) (Body[T], error)
	// Table, if set, reads files that are not a series of records.
	Table Table[T]
	// Text refuses records that are not UTF-8.
	Text bool
	// KeepBlank decodes blank lines, which are otherwise skipped.
	KeepBlank bool
}

// Refuse returns a NewDecoder for a format that can decode no message.
func Refuse[T any](err error) func() Decoder[T] {
	return func() Decoder[T] { return func(string, *T) error { return err } }
}

// Checked returns a spec in which a record is bad if check refuses its row.
func (s Spec[T]) Checked(check func(*T) error) Spec[T] {
	checked := s
	checked.NewVectorDecoder = nil
	checked.NewDecoder = func() Decoder[T] { return s.NewDecoder().then(check) }
	if s.Header != nil {
		checked.Header = func(text string, ended bool) (Body[T], error) {
			body, err := s.Header(text, ended)
			body.Decode, body.DecodeAll = body.Decode.then(check), nil
			return body, err
		}
	}
	if s.Table != nil {
		checked.Table = s.Table.Checked(check)
	}
	return checked
}

func (d Decoder[T]) then(check func(*T) error) Decoder[T] {
	return func(record string, row *T) error {
		if err := d(record, row); err != nil {
			return err
		}
		return check(row)
	}
}

// A Body is the records of a stream that follow its header.
type Body[T any] struct {
	Start     int // the length of the header
	Decode    Decoder[T]
	DecodeAll VectorDecoder[T] // or nil
	// Delimiter, if set, separates fields that may be quoted, and so may hold line endings.
	Delimiter byte
}

// Lines returns the body of a stream that has no header, and a record to a line.
func (s Spec[T]) Lines() Body[T] {
	body := Body[T]{Decode: s.NewDecoder()}
	if s.NewVectorDecoder != nil {
		body.DecodeAll = s.NewVectorDecoder()
	}
	return body
}

// A Table reads files that have an index of their parts, such as Parquet's row groups.
type Table[T any] interface {
	// Parts lists a file's parts. Its error is ErrIncomplete, wrapped, if the file has no index yet.
	Parts(file *io.SectionReader) ([]Part, error)
	// Read decodes the parts from first up to end. A Bad's Line is the number of its row.
	Read(file *io.SectionReader, first, end int, emit Emit[T]) error
	// Checked returns a table in which a row is also bad if check refuses it.
	Checked(check func(*T) error) Table[T]
}

// A Part is the least that can be read of a Table's file. Its sizes may be estimates.
type Part struct{ Bytes, Rows int64 }

// ErrIncomplete says that a file lacks its end, which may still be written.
var ErrIncomplete = errors.New("the file is cut short")

// A Format hides a Spec from the users of package formats, whose Format converts to and from it.
type Format[T any] struct{ spec Spec[T] }

// New wraps a spec.
func New[T any](spec Spec[T]) Format[T] { return Format[T]{spec} }

// Spec unwraps a format.
func (f Format[T]) Spec() Spec[T] { return f.spec }

// A Bad is a record that could not be decoded.
type Bad struct {
	Line   int64 // where it starts, from 1; 0 if unknown
	Offset int64 // where it starts, in bytes
	Raw    []byte
	Err    error
}

// Position names the record's place in an input, as "orders.csv:17" or "orders.csv@1048576".
func (b Bad) Position(input string) string {
	if b.Line > 0 {
		return fmt.Sprintf("%s:%d", input, b.Line)
	}
	return fmt.Sprintf("%s@%d", input, b.Offset)
}

// An Emit takes the rows and bad records of a stretch of input. Both slices are reused afterwards.
type Emit[T any] func(rows []T, bad []Bad) error

// String views bytes that will never change as a string.
func String(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// Bytes views a string as bytes.
func Bytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
