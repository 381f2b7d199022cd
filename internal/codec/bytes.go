package codec

import (
	"bytes"
	"strings"
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weirstream/weir/internal/alloc"
)

// encodeText builds an array of type t from strings, or from byte slices, which
// start with the same two words.
func encodeText(t arrow.DataType, src vector, valid validity) (*array.Data, error) {
	offsets := alloc.Uncleared[int32](src.n + 1)
	offsets[0] = 0
	var size int64
	for i, p := range src.all() {
		size += int64(len(*(*string)(p)))
		offsets[i+1] = int32(size)
	}
	if size > maxOffset {
		return nil, errTooLarge
	}
	text := alloc.Uncleared[byte](int(size))
	rest := text
	for _, r := range src.runs {
		rest = copyText(rest, r, src.offset)
	}
	return newData(t, src.n, valid, nil, cast[byte](offsets), text), nil
}

// copyText copies the strings at an offset in the values of r, and returns what is left of dst.
func copyText(dst []byte, r run, offset uintptr) []byte {
	at := 0
	for i := range r.n {
		s := *(*string)(unsafe.Add(r.at(i), offset))
		if len(s) < 8 || len(s) > 16 {
			copy(dst[at:], s)
		} else { // two words that may overlap, which saves a call for most keys
			from, to := unsafe.Pointer(unsafe.StringData(s)), unsafe.Pointer(&dst[at])
			*(*[8]byte)(to) = *(*[8]byte)(from)
			*(*[8]byte)(unsafe.Add(to, len(s)-8)) = *(*[8]byte)(unsafe.Add(from, len(s)-8))
		}
		at += len(s)
	}
	return dst[at:]
}

type stringColumn struct{}

func (stringColumn) dataType() arrow.DataType { return arrow.BinaryTypes.String }
func (stringColumn) detach(p unsafe.Pointer)  { *(*string)(p) = strings.Clone(*(*string)(p)) }

func (c stringColumn) encode(src vector) (*array.Data, error) {
	return encodeText(c.dataType(), src, validity{})
}

func (stringColumn) decode(src arrow.ArrayData, from int, dst run) error {
	offsets, data := window[int32](src, from, dst.n+1), buffer[byte](src, 2)
	text, start := unsafe.String(unsafe.SliceData(data), len(data)), offsets[0]
	for i, end := range offsets[1:] {
		*(*string)(dst.at(i)) = text[start:end]
		start = end
	}
	return nil
}

type bytesColumn struct{}

func (bytesColumn) dataType() arrow.DataType { return arrow.BinaryTypes.Binary }
func (bytesColumn) detach(p unsafe.Pointer)  { *(*[]byte)(p) = bytes.Clone(*(*[]byte)(p)) }

func (c bytesColumn) encode(src vector) (*array.Data, error) {
	var valid validity
	for i, p := range src.all() {
		if *(*[]byte)(p) == nil {
			valid.setNull(i, src.n)
		}
	}
	return encodeText(c.dataType(), src, valid)
}

// decode cuts the rows from one copy, each with no spare capacity.
func (bytesColumn) decode(src arrow.ArrayData, from int, dst run) error {
	offsets, valid := window[int32](src, from, dst.n+1), validityOf(src)
	first := offsets[0]
	fresh := append([]byte{}, buffer[byte](src, 2)[first:offsets[dst.n]]...)
	for i := range dst.n {
		if valid.has(from + i) {
			start, end := offsets[i]-first, offsets[i+1]-first
			*(*[]byte)(dst.at(i)) = fresh[start:end:end]
		}
	}
	return nil
}

type byteArrayColumn struct{ arrow *arrow.FixedSizeBinaryType }

func (c byteArrayColumn) dataType() arrow.DataType { return c.arrow }
func (byteArrayColumn) detach(unsafe.Pointer)      {}

func (c byteArrayColumn) encode(src vector) (*array.Data, error) {
	width := c.arrow.ByteWidth
	if src.n > maxOffset/width {
		return nil, errTooLarge
	}
	values := make([]byte, src.n*width)
	for i, p := range src.all() {
		copy(values[i*width:], unsafe.Slice((*byte)(p), width))
	}
	return newData(c.arrow, src.n, validity{}, nil, values), nil
}

func (c byteArrayColumn) decode(src arrow.ArrayData, from int, dst run) error {
	width := c.arrow.ByteWidth
	values := buffer[byte](src, 1)[(src.Offset()+from)*width:]
	for i := range dst.n {
		copy(unsafe.Slice((*byte)(dst.at(i)), width), values[i*width:])
	}
	return nil
}
