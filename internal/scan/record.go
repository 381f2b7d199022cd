package scan

import (
	"errors"
	"io"
	"strings"
)

// recordLen returns the length, with its line ending, of the record that starts text, or 0 if that
// takes more text. A length over MaxRecord stands for any record that is too long.
func recordLen(text string, delimiter byte, ended bool) int {
	if len(text) > MaxRecord {
		text, ended = text[:MaxRecord+1], true
	}
	if delimiter != 0 {
		return DelimitedLen(text, delimiter, ended)
	}
	if i := strings.IndexByte(text, '\n'); i >= 0 {
		return i + 1
	}
	if ended {
		return len(text)
	}
	return 0
}

// TrimEnding removes a record's line ending.
func TrimEnding(record string) string {
	n := len(record)
	if n > 0 && record[n-1] == '\n' {
		n--
	}
	if n > 0 && record[n-1] == '\r' {
		n--
	}
	return record[:n]
}

// Ends finds where a stream that starts with a record can be cut. For each of the ascending targets
// it gives the first end of a record at or after it, and then the last end if the stream stops short
// of a target; no end is given twice. A record with no line ending counts only if final is set, and
// midLine then reports it.
func Ends(r io.Reader, delimiter byte, final bool, targets []int64) (ends []int64, midLine bool, err error) {
	w := window{r: r}
	var last, given int64
	for len(targets) > 0 {
		if w.skipRecords(delimiter, final, targets[0], &midLine) {
			last = w.offset
		} else if w.err != nil {
			break
		} else {
			w.fill()
		}
		for len(targets) > 0 && targets[0] <= last {
			targets = targets[1:]
			if last > given {
				ends, given = append(ends, last), last
			}
		}
	}
	if last > given {
		ends = append(ends, last)
	}
	return ends, midLine, w.failure()
}

// skipRecords consumes one or more records, none of which starts at or after target, and reports
// whether there was one.
func (w *window) skipRecords(delimiter byte, final bool, target int64, midLine *bool) bool {
	text := w.text()
	plain := text[:min(int64(len(text)), target-w.offset)]
	endings := "\n"
	if delimiter != 0 {
		plain, _, _ = strings.Cut(plain, `"`)
		plain, endings = strings.TrimSuffix(plain, "\r"), "\r\n"
	}
	n := strings.LastIndexAny(plain, endings) + 1 // every line ahead of the first quote ends a record
	if n == 0 {
		n = recordLen(text, delimiter, final && w.ended())
	}
	if n == 0 {
		return false
	}
	w.consume(n)
	terminated := text[n-1] == '\n'
	if n > MaxRecord && !terminated {
		if terminated = w.skipLine(); !terminated && !final {
			return false
		}
	}
	*midLine = !terminated && (delimiter == 0 || text[n-1] != '\r')
	return true
}

// ReadHeader learns how to read the records of a stream, of which it may read more than the header.
// Unless final is set, a stream that ends before its header does gives ErrMore.
func (s Spec[T]) ReadHeader(r io.Reader, final bool) (Body[T], error) {
	return s.header(&window{r: r}, final)
}

func (s Spec[T]) header(w *window, final bool) (Body[T], error) {
	if s.Header == nil {
		return s.Lines(), nil
	}
	for {
		w.fill()
		body, err := s.Header(w.lend(), final && w.ended() || len(w.text()) > MaxRecord)
		if !errors.Is(err, ErrMore) || w.ended() {
			return body, err
		}
		if w.err != nil {
			return body, w.err
		}
	}
}
