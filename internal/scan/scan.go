package scan

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/weirstream/weir/internal/fault"
)

const (
	// VectorRows is the most records that one call of an Emit takes.
	VectorRows = 1024
	// maxTable bounds a Table's file that comes as a stream, and so has to be held in memory.
	maxTable = 256 << 20
)

// ErrNotText is the fault of a record that is not UTF-8.
var ErrNotText = errors.New("the text is not UTF-8: save the input as UTF-8")

// Scan decodes a whole stream.
func (s Spec[T]) Scan(r io.Reader, emit Emit[T]) error {
	if s.Err != nil {
		return s.Err
	}
	if s.Table != nil {
		return s.scanTable(r, emit)
	}
	r, err := Text(r)
	if err != nil {
		return err
	}
	c := cutter{window: window{r: r}, line: 1}
	body, err := s.header(&c.window, true)
	if err != nil {
		return err
	}
	c.pass(body.Start, Lines(c.text()[:body.Start]))
	return s.scanBody(c, body, emit)
}

// ScanBody decodes a stretch of a stream's body, and counts lines and offsets from the start of r.
// It has about size bytes. With midLine, r starts within a line whose first part has already been made a row.
func (s Spec[T]) ScanBody(r io.Reader, size int64, body Body[T], midLine bool, emit Emit[T]) error {
	return s.scanBody(cutter{window: window{r: r, expected: size}, line: 1, midLine: midLine}, body, emit)
}

func (s Spec[T]) scanTable(r io.Reader, emit Emit[T]) error {
	data, err := io.ReadAll(io.LimitReader(r, maxTable+1))
	if err != nil || len(data) == 0 {
		return err
	}
	if len(data) > maxTable {
		return fmt.Errorf("the input is over the limit of %d MiB for a stream: read it from a file", maxTable>>20)
	}
	file := io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
	parts, err := s.Table.Parts(file)
	if err != nil {
		return err
	}
	return s.Table.Read(file, 0, len(parts), emit)
}

// Lines counts the line endings in text: its newlines or, if it has none, its carriage returns.
func Lines(text string) int64 {
	if n := strings.Count(text, "\n"); n > 0 {
		return int64(n)
	}
	return int64(strings.Count(text, "\r"))
}

type scanner[T any] struct {
	cutter
	body Body[T]
	emit Emit[T]
	utf8 bool // refuse what is not UTF-8
	rows []T  // zero between vectors
}

func (s Spec[T]) scanBody(c cutter, body Body[T], emit Emit[T]) error {
	c.delimiter, c.keepBlank = body.Delimiter, s.KeepBlank
	sc := scanner[T]{cutter: c, body: body, emit: emit, utf8: s.Text}
	for {
		if err := sc.decodeWindow(); err != nil {
			return err
		}
		if !sc.advance() {
			return sc.failure()
		}
	}
}

// decodeWindow emits the complete records in the window, up to one that is too long.
func (s *scanner[T]) decodeWindow() error {
	if len(s.bad) == 0 && recordLen(s.text(), s.delimiter, s.ended()) == 0 {
		return nil // or a record of many lines would be validated again with each read
	}
	body, text := s.body, s.wholeLines()
	if s.utf8 && !utf8.ValidString(text) { // one check of it all is cheaper than one a record
		body.Decode, body.DecodeAll = body.Decode.onlyText(), nil
	}
	if len(s.rows) < VectorRows { // a small input needs no whole vector
		if want := int(min(Lines(text)+1, VectorRows)); want > len(s.rows) {
			s.rows = make([]T, min(max(want, 2*len(s.rows)), VectorRows))
		}
	}
	plain := s.delimiter == 0 || areLines(text)
	for {
		n, err := s.decodeVector(body, plain)
		if err != nil || n+len(s.bad) == 0 {
			return err
		}
		if err := s.emit(s.rows[:n], s.bad); err != nil {
			return err
		}
		clear(s.rows[:n])
		s.bad = s.bad[:0]
	}
}

// decodeVector consumes up to a vector of records, and returns how many rows they made. If the records
// are plain lines they take the quick ways, and the cutter takes only what those stop at.
func (s *scanner[T]) decodeVector(body Body[T], plain bool) (n int, _ error) {
	room := min(len(s.rows), VectorRows-len(s.bad))
	if s.midLine { // the rest of that line may be a bad record
		room = min(room, VectorRows-1)
	}
	if body.DecodeAll != nil && plain && !s.midLine {
		var length int
		n, length = body.DecodeAll(s.plainText(), s.rows[:room])
		s.pass(length, int64(n))
	}
	for n < room {
		var err error
		if plain && !s.midLine {
			var lines, length int
			if lines, length, err = body.Decode.plainLines(s.plainText(), s.rows[n:room]); lines > 0 {
				s.lend()
				s.pass(length, int64(lines))
			}
			if n += lines; n == room {
				break
			}
		}
		r, ok := s.cut()
		if !ok {
			break
		}
		s.lend()
		if err == nil {
			err = body.Decode(r.text, &s.rows[n])
		}
		if err == nil {
			n++
			continue
		}
		if fault.IsTransient(err) {
			return 0, err
		}
		clear(s.rows[n : n+1])
		if !errors.Is(err, ErrNoRow) {
			s.reject(r, err)
			room--
		}
	}
	return n, nil
}

// plainLines decodes the lines that start text, up to one that fails or may be blank, and returns the
// number and length of those before it. Finding a line and decoding it in one loop lets the two overlap.
func (d Decoder[T]) plainLines(text string, rows []T) (n, length int, err error) {
	rest := text
	for ; n < len(rows); n++ {
		end := strings.IndexByte(rest, '\n')
		if end < 0 || rest[0] <= ' ' {
			break
		}
		line := rest[:end]
		if line[end-1] == '\r' {
			line = line[:end-1]
		}
		if err = d(line, &rows[n]); err != nil {
			break
		}
		rest = rest[end+1:]
	}
	return n, len(text) - len(rest), err
}

func (d Decoder[T]) onlyText() Decoder[T] {
	return func(record string, row *T) error {
		if !utf8.ValidString(record) {
			return ErrNotText
		}
		return d(record, row)
	}
}
