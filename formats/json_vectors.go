package formats

import (
	"bytes"
	"reflect"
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
	array []byte
	skip  int
}

func (d *jsonVectors[T]) decode(lines []string, rows []T) bool {
	if d.skip > 0 {
		d.skip--
		return false
	}
	for len(lines) > 0 {
		var n int
		if d.array, n = appendArray(d.array[:0], lines); n == 0 || !d.decodeArray(rows[:n:n]) {
			d.skip = vectorsAfterMiss
			return false
		}
		lines, rows = lines[n:], rows[n:]
	}
	return true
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

// appendArray makes an array of the first lines and returns their number, or 0 if they do not qualify.
func appendArray(array []byte, lines []string) (_ []byte, n int) {
	array = append(array, '[')
	for ; n < len(lines) && len(array) < arrayBytes; n++ {
		line := lines[n]
		if line == "" || line[0] != '{' || line[len(line)-1] != '}' {
			return array, 0
		}
		array = append(append(array, line...), ',', '\n')
	}
	array[len(array)-2] = ']'
	if bytes.IndexByte(array[1:], '[') >= 0 {
		return array, 0
	}
	return array, n
}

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
