package formats

import (
	"errors"
	"strings"

	"github.com/weirstream/weir/internal/scan"
)

// Lines makes a row of each line, blank or not, without its line ending. A line that is not UTF-8
// is a bad record.
func Lines() Format[string] {
	decode := func(line string, row *string) error {
		*row = line
		return nil
	}
	spec := byLine(decode)
	spec.Text, spec.KeepBlank = true, true
	return newFormat(spec)
}

// Func decodes each message, or each line that is not blank, with a function of your own. Tasks
// call it concurrently. It may keep the bytes but must not change them. An error makes the record a
// dead letter, unless dstream.Transient marks it.
func Func[T any](decode func(record []byte) (T, error)) Format[T] {
	return StringFunc(func(record string) (T, error) { return decode(scan.Bytes(record)) })
}

// StringFunc is [Func] for a function that takes a string. The record is not copied.
func StringFunc[T any](decode func(record string) (T, error)) Format[T] {
	return newFormat(byLine(func(record string, row *T) (err error) {
		*row, err = decode(record)
		return err
	}))
}

// byLine decodes a record to a line. It refuses text whose lines end in CR, which would pass for one record.
func byLine[T any](decode scan.Decoder[T]) scan.Spec[T] {
	header := func(text string, ended bool) (scan.Body[T], error) {
		switch {
		case strings.Contains(text, "\n"):
		case !ended:
			return scan.Body[T]{}, scan.ErrMore
		case strings.Contains(scan.TrimEnding(text), "\r"):
			return scan.Body[T]{}, errors.New("its lines end in CR alone: save it with LF or CRLF")
		}
		return scan.Body[T]{Decode: decode}, nil
	}
	return scan.Spec[T]{NewDecoder: func() scan.Decoder[T] { return decode }, Header: header}
}
