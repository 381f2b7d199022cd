package scan

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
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
	c := cutter{window: window{r: r}}
	body, err := s.header(&c.window, true)
	if err != nil {
		return err
	}
	c.line = 1 + Lines(c.text()[:body.Start])
	c.consume(body.Start)
	return s.scanBody(c, body, emit)
}

// ScanBody decodes a stretch of a stream's body, and counts lines and offsets from the start of r.
// With midLine, r starts within a line whose first part has already been made a row.
func (s Spec[T]) ScanBody(r io.Reader, body Body[T], midLine bool, emit Emit[T]) error {
	return s.scanBody(cutter{window: window{r: r}, line: 1, midLine: midLine}, body, emit)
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
	body    Body[T]
	emit    Emit[T]
	utf8    bool // refuse what is not UTF-8
	records []string
	rows    []T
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
	for {
		text, offset := s.cut()
		if text == "" && len(s.bad) == 0 {
			return nil
		}
		s.rows = slices.Grow(s.rows[:0], len(s.spans))[:len(s.spans)]
		suspect := s.utf8 && !utf8.ValidString(text) // one check of it all is cheaper than one a record
		if suspect || !s.decodeAll(text) {
			if err := s.decodeEach(text, offset, suspect); err != nil {
				return err
			}
		}
		if len(s.rows)+len(s.bad) == 0 {
			continue
		}
		if err := s.emit(s.rows, s.bad); err != nil {
			return err
		}
		s.bad = s.bad[:0]
	}
}

func (s *scanner[T]) decodeAll(text string) bool {
	if s.body.DecodeAll == nil {
		return false
	}
	s.records = s.records[:0]
	for _, at := range s.spans {
		s.records = append(s.records, text[at.from:at.to])
	}
	clear(s.rows)
	return s.body.DecodeAll(s.records, s.rows)
}

func (s *scanner[T]) decodeEach(text string, offset int64, suspect bool) error {
	s.lend()
	clear(s.rows)
	decode, kept := s.body.Decode, 0
	if suspect {
		decode = decode.onlyText()
	}
	for spans := s.spans; ; spans = spans[1:] {
		n, err := decode.untilFailure(text, spans, s.rows[kept:])
		kept, spans = kept+n, spans[n:]
		if err == nil || fault.IsTransient(err) {
			s.rows = s.rows[:kept]
			return err
		}
		clear(s.rows[kept : kept+1])
		if at := spans[0]; !errors.Is(err, ErrNoRow) {
			s.reject(text[at.from:at.to], at.line, offset+int64(at.from), err)
		}
	}
}

// untilFailure decodes records, and returns how many came before the first that failed.
func (d Decoder[T]) untilFailure(text string, spans []span, rows []T) (int, error) {
	rows = rows[:len(spans)]
	for i := range spans {
		if err := d(text[spans[i].from:spans[i].to], &rows[i]); err != nil {
			return i, err
		}
	}
	return len(spans), nil
}

func (d Decoder[T]) onlyText() Decoder[T] {
	return func(record string, row *T) error {
		if !utf8.ValidString(record) {
			return ErrNotText
		}
		return d(record, row)
	}
}
