package scan

import (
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

// A cutter finds the records of a stream.
type cutter struct {
	window
	delimiter byte
	keepBlank bool
	midLine   bool
	line      int64 // at the start of the window
	bad       []Bad
}

// A record has no line ending. Its text is valid as long as the window's.
type record struct {
	text         string
	line, offset int64
}

// cut consumes the next record that is to be decoded. It reports false if the window has no such
// record whole, or has one that is too long.
func (c *cutter) cut() (record, bool) {
	for {
		text := c.text()
		n := recordLen(text, c.delimiter, c.ended())
		if n == 0 || n > MaxRecord {
			return record{}, false
		}
		r := record{TrimEnding(text[:n]), c.line, c.offset}
		c.pass(n, Lines(text[:n]))
		switch {
		case c.midLine:
			c.midLine = false
			if r.text != "" {
				c.reject(r, errMidLine)
			}
		case r.text != "" && r.text[0] > ' ' || c.keepBlank || strings.TrimSpace(r.text) != "":
			return r, true
		}
	}
}

// plainText is the text in which no line is too long.
func (c *cutter) plainText() string {
	return c.text()[:min(len(c.text()), MaxRecord)]
}

// wholeLines is the text without a last line that may still grow.
func (c *cutter) wholeLines() string {
	if c.ended() {
		return c.text()
	}
	return c.text()[:strings.LastIndexAny(c.text(), "\r\n")+1]
}

func (c *cutter) pass(length int, lines int64) {
	c.consume(length)
	c.line += lines
}

// advance reads on, past a record that is too long if the window holds one. It reports false at the
// end of the stream.
func (c *cutter) advance() bool {
	switch {
	case len(c.text()) > MaxRecord:
		c.reject(record{c.text()[:keptOfLong], c.line, c.offset}, errTooLong)
		c.line += 1 + int64(strings.Count(c.text()[:MaxRecord], "\n"))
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

func (c *cutter) reject(r record, err error) {
	c.bad = append(c.bad, Bad{Line: r.line, Offset: r.offset, Raw: []byte(r.text), Err: err})
}
