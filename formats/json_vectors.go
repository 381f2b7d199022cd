package formats

import (
	"bytes"
	"reflect"
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/goccy/go-json"

	"github.com/weirstream/weir/internal/alloc"
	"github.com/weirstream/weir/internal/scan"
)

const (
	// arrayBytes is about how much text is decoded at once. It stays in the processor's cache.
	arrayBytes = 32 << 10
	// vectorsAfterMiss is how many vectors go line by line after one that had to, since more are likely to.
	vectorsAfterMiss = 15
)

// jsonVectors hands the library many lines as one array, which spares it a fifth of its work. The
// strings of the rows are then copied out, so the input's buffer can be reused too.
//
// The elements are exactly the lines if there are as many, and none spans two. None can, so long as each
// line is in braces and has no "[": a string cannot hold the newline between them, and only in an array
// can "{" follow a comma.
type jsonVectors[T any] struct {
	zero  zeroOf
	texts []uintptr // the offsets of T's strings
	array lineArray
	skip  int
}

func (d *jsonVectors[T]) decode(text string, rows []T) (n, length int) {
	if d.skip > 0 {
		d.skip--
		return 0, 0
	}
	for {
		lines, size := d.array.fill(text[length:], len(rows)-n)
		if lines == 0 {
			return n, length
		}
		some := rows[n:][:lines:lines]
		if !d.array.isExact() || !d.decodeArray(some) {
			clear(some)
			d.skip = vectorsAfterMiss
			return n, length
		}
		n, length = n+lines, length+size
	}
}

func (d *jsonVectors[T]) decodeArray(rows []T) bool {
	decoded := rows[:0] // which the library fills in place, as encoding/json does
	if json.UnmarshalWithOption(d.array, &decoded, noCopy...) != nil || len(decoded) != len(rows) || &decoded[0] != &rows[0] {
		return false
	}
	for i := range rows {
		if d.zero.is(unsafe.Pointer(&rows[i])) { // it needs a closer look
			return false
		}
	}
	copyStrings(unsafe.Pointer(&rows[0]), uintptr(len(d.zero)), len(rows), d.texts)
	return true
}

// A lineArray is a JSON array that is made of lines.
type lineArray []byte

// fill makes an array of up to most lines in braces from the start of text, and returns their number and length.
func (a *lineArray) fill(text string, most int) (n, length int) {
	array := append(slices.Grow((*a)[:0], min(len(text), arrayBytes)*9/8), '[')
	for ; n < most && length < arrayBytes; n++ {
		rest := text[length:]
		size := strings.IndexByte(rest, '\n') + 1
		line := scan.TrimEnding(rest[:size])
		if line == "" || line[0] != '{' || line[len(line)-1] != '}' {
			break
		}
		array, length = append(append(array, line...), ',', '\n'), length+size
	}
	if n > 0 {
		array[len(array)-2] = ']'
	}
	*a = array
	return n, length
}

func (a lineArray) isExact() bool { return bytes.IndexByte(a[1:], '[') < 0 }

// copyStrings moves the strings at offsets in n rows, which lie stride bytes apart, to one new allocation.
func copyStrings(first unsafe.Pointer, stride uintptr, n int, offsets []uintptr) {
	size := 0
	for i := range uintptr(n) {
		for _, offset := range offsets {
			size += len(*(*string)(unsafe.Add(first, i*stride+offset)))
		}
	}
	copies := alloc.Uncleared[byte](size)
	for i := range uintptr(n) {
		for _, offset := range offsets {
			text := (*string)(unsafe.Add(first, i*stride+offset))
			n := copy(copies, *text)
			*text, copies = scan.String(copies[:n]), copies[n:]
		}
	}
}

// stringsIn returns the offsets of the strings in a type that lies at base, and whether nothing else
// in it could point into the text that it was decoded from.
func stringsIn(t reflect.Type, base uintptr) (offsets []uintptr, flat bool) {
	switch {
	case t == reflect.TypeFor[time.Time](), t.Kind() >= reflect.Bool && t.Kind() <= reflect.Float64:
		return nil, true
	case t.Kind() == reflect.String:
		return []uintptr{base}, true
	case t.Kind() != reflect.Struct:
		return nil, false
	}
	for field := range t.Fields() {
		inner, flat := stringsIn(field.Type, base+field.Offset)
		if !flat {
			return nil, false
		}
		offsets = append(offsets, inner...)
	}
	return offsets, true
}
