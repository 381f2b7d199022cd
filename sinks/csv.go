package sinks

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"github.com/weirstream/weir/internal/scan"
)

// CSV writes rows to .csv files in a folder, each with a header. There is a column for each exported
// field of a struct, named by its csv tag, else its json tag, else its Go name; any other type has the
// one column "value". Times are RFC 3339, a nil pointer is an empty cell, and a slice, map or struct is
// JSON. Text that a spreadsheet would run as a formula gets an apostrophe before it.
func CSV[T any](dir string, options ...CSVOption) FileSink[T] {
	return Files(dir, newCSVFormat[T](options))
}

// A CSVOption configures [CSV].
type CSVOption func(*csvOptions)

type csvOptions struct {
	delimiter rune
	verbatim  bool
}

// Delimiter parts the cells with r, in place of a comma.
func Delimiter(r rune) CSVOption { return func(o *csvOptions) { o.delimiter = r } }

// Verbatim leaves text as it is, for files that no spreadsheet will open.
func Verbatim() CSVOption { return func(o *csvOptions) { o.verbatim = true } }

func newCSVFormat[T any](options []CSVOption) FileFormat[T] {
	f := &csvFormat[T]{csvOptions: csvOptions{delimiter: ','}}
	for _, option := range options {
		option(&f.csvOptions)
	}
	if f.columns, f.err = csvColumns(reflect.TypeFor[T]()); f.err != nil {
		return f
	}
	names := make([]string, len(f.columns))
	for i, column := range f.columns {
		names[i] = column.name
	}
	var header bytes.Buffer
	w := f.writer(&header)
	if err := w.WriteAll([][]string{names}); err != nil {
		f.err = fmt.Errorf("CSV with the delimiter %q: %w", f.delimiter, err)
	}
	f.header = header.Bytes()
	return f
}

type csvFormat[T any] struct {
	concatenated
	csvOptions
	columns []csvColumn
	header  []byte
	err     error
}

func (f *csvFormat[T]) Extension() string       { return ".csv" }
func (f *csvFormat[T]) Header() ([]byte, error) { return f.header, f.err }

func (f *csvFormat[T]) writer(buf *bytes.Buffer) *csv.Writer {
	w := csv.NewWriter(buf)
	w.Comma = f.delimiter
	return w
}

func (f *csvFormat[T]) Encode(dst []byte, rows []T) ([]byte, error) {
	buf := bytes.NewBuffer(dst)
	w := f.writer(buf)
	cells := make([]string, len(f.columns))
	var text []byte // of one row's cells
	for _, row := range reflect.ValueOf(rows).Seq2() {
		var err error
		if text, err = f.fill(cells, text[:0], row); err != nil {
			return dst, err
		}
		if len(cells) == 1 && cells[0] == "" { // readers would skip it as a blank line
			w.Flush()
			buf.WriteString("\"\"\n")
		} else if err := w.Write(cells); err != nil {
			return dst, err
		}
	}
	w.Flush()
	return buf.Bytes(), w.Error()
}

// fill sets cells to views of what it appends to text.
func (f *csvFormat[T]) fill(cells []string, text []byte, row reflect.Value) (_ []byte, err error) {
	for i := range f.columns {
		column, start := &f.columns[i], len(text)
		if text, err = column.append(text, row); err != nil {
			return nil, fmt.Errorf("column %s: %w", column.name, err)
		}
		cell := scan.String(text[start:])
		if column.isText && !f.verbatim && isFormula(cell) {
			cell = "'" + cell
		}
		cells[i] = cell
	}
	return text, nil
}

var signedNumber = regexp.MustCompile(`^[+-]\d+(\.\d+)?$`)

func isFormula(cell string) bool {
	if cell == "" || cell[0] > '@' {
		return false
	}
	start := strings.TrimLeft(cell, " \t\r\n")
	return start != "" && strings.IndexByte("=+-@", start[0]) >= 0 && !signedNumber.MatchString(cell)
}
