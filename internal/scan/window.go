package scan

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weirstream/weir/internal/alloc"
)

const (
	firstBuffer = 4 << 10   // small, for the sake of tiny files and requests
	fullBuffer  = 256 << 10 // stays in the processor's cache while it is decoded
)

// Text reads r as UTF-8, or as its byte-order mark says. It waits for the first byte.
func Text(r io.Reader) (io.Reader, error) {
	buffered := bufio.NewReader(r)
	first, err := buffered.Peek(1)
	switch {
	case errors.Is(err, io.EOF):
		return strings.NewReader(""), nil
	case err != nil:
		return nil, err
	case first[0] < 0xEF: // no mark starts so low, and a transformer would copy every byte
		return buffered, nil
	}
	return transform.NewReader(buffered, unicode.BOMOverride(transform.Nop)), nil
}

// A window is the part of a stream that has been read and not yet consumed. A buffer that has been
// lent is never reused, so that records can be ordinary strings that point into it.
type window struct {
	r        io.Reader
	buf      []byte // with room for more
	start    int    // of the unconsumed bytes in buf
	lent     bool   // buf must not be reused
	size     int    // of the last buffer
	offset   int64  // of start in the stream
	expected int64  // the stream's length, if it is known, until the first fill
	err      error  // why the stream stopped; io.EOF at its end
}

// text is valid until the next fill.
func (w *window) text() string { return String(w.buf[w.start:]) }

// lend is text, but it and all that was consumed since the last fill stay valid for ever.
func (w *window) lend() string {
	w.lent = true
	return w.text()
}

func (w *window) ended() bool { return errors.Is(w.err, io.EOF) }

// failure is the error that stopped the stream short of its end.
func (w *window) failure() error {
	if w.ended() {
		return nil
	}
	return w.err
}

func (w *window) consume(n int) {
	w.start += n
	w.offset += int64(n)
}

// fill reads until a record may have ended, or has passed the limit, or the stream stops.
func (w *window) fill() {
	for w.err == nil {
		if len(w.buf) == cap(w.buf) {
			w.size = min(max(4*w.size, firstBuffer), fullBuffer)
			rest := w.text()
			if w.expected > 0 { // a byte more, to find the end without another buffer
				w.size, w.expected = int(min(w.expected+1, fullBuffer)), 0
			}
			if want := max(w.size, 2*len(rest)); w.lent || cap(w.buf) < want {
				w.buf = alloc.Uncleared[byte](want)
			}
			w.buf, w.start, w.lent = append(w.buf[:0], rest...), 0, false
		}
		room := w.buf[len(w.buf):cap(w.buf)]
		var n int
		n, w.err = w.r.Read(room)
		w.buf = w.buf[:len(w.buf)+n]
		if bytes.IndexByte(room[:n], '\n') >= 0 || bytes.IndexByte(room[:n], '\r') >= 0 || len(w.text()) > MaxRecord {
			return
		}
	}
}

// skipLine consumes the rest of a line without holding it, and reports whether it found the newline.
func (w *window) skipLine() bool {
	for {
		if i := strings.IndexByte(w.text(), '\n'); i >= 0 {
			w.consume(i + 1)
			return true
		}
		w.consume(len(w.text()))
		if w.err != nil {
			return false
		}
		w.fill()
	}
}
