package scan

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
)

// keptOfLong is how much of a record that is over the limit goes into its Bad.
const keptOfLong = 64 << 10

var (
	errTooLong = fmt.Errorf("the record is over the limit of %d MiB; only its start is kept here", MaxRecord>>20)
	errMidLine = errors.New("this is the rest of a line whose start was read earlier, when the file seemed complete")
)

// A cutter finds the records of a stream, a vector at a time.
type cutter struct {
	window
	delimiter byte
	keepBlank bool
	midLine   bool
	line      int64 // at the start of the window
	spans     []span
	bad       []Bad
}

// A span is a record without its line ending.
type span struct {
	from, to int32
	line     int64
}

// cut consumes up to a vector of complete records, and returns their text and its offset in the
// stream. It sets c.spans to those that are to be decoded.
func (c *cutter) cut() (text string, offset int64) {
	text, offset = c.text(), c.offset
	spans, line, from := c.spans[:0], c.line, 0
	for len(spans)+len(c.bad) < VectorRows {
		n, lines := 0, int64(1)
		if c.delimiter == 0 {
			n = strings.IndexByte(text[from:], '\n') + 1
		}
		if n == 0 {
			n = recordLen(text[from:], c.delimiter, c.ended())
			lines = Lines(text[from:][:n])
		}
		if n == 0 || n > MaxRecord {
			break
		}
		record := TrimEnding(text[from:][:n])
		if c.midLine {
			c.midLine = false
			if record != "" {
				c.reject(record, line, offset, errMidLine)
			}
		} else if record != "" && record[0] > ' ' || c.keepBlank || strings.TrimSpace(record) != "" {
			spans = append(spans, span{int32(from), int32(from + len(record)), line})
		}
		from, line = from+n, line+lines
	}
	c.consume(from)
	c.spans, c.line = spans, line
	return text[:from], offset
}

// advance reads on, past a record that is too long if the window holds one. It reports false at the
// end of the stream.
func (c *cutter) advance() bool {
	switch {
	case len(c.buf) > MaxRecord:
		c.reject(c.text()[:keptOfLong], c.line, c.offset, errTooLong)
		c.line += 1 + int64(bytes.Count(c.buf[:MaxRecord], []byte{'\n'}))
		c.midLine = false
		c.consume(MaxRecord)
		c.skipLine()
	case c.err != nil:
		return false
	default:
		c.fill()
	}
	return true
}

func (c *cutter) reject(record string, line, offset int64, err error) {
	c.bad = append(c.bad, Bad{Line: line, Offset: offset, Raw: []byte(record), Err: err})
}
