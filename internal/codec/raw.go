package codec

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/weirstream/weir/internal/alloc"
)

// The raw form of rows is their arrays' buffers, with no schema. For a few rows, an IPC stream's
// metadata costs several times what the rows do. It has no version, so it must not outlast its process.

// AppendRaw appends rows in a form that only [Codec.ReadRaw] of this codec reads.
func (c *Codec[T]) AppendRaw(dst []byte, rows []T) ([]byte, error) {
	return c.appendRaw(dst, runOf(rows).vector())
}

func (l *layout) appendRaw(dst []byte, src vector) ([]byte, error) {
	data, err := l.row.encode(src)
	if err != nil {
		return dst, fmt.Errorf("encode %v: %w", l.goType, err)
	}
	return appendArray(dst, data), nil
}

// ReadRaw appends the rows in data, which must be intact. They share nothing with it.
func (c *Codec[T]) ReadRaw(dst []T, data []byte) ([]T, error) {
	src, had := c.parseRaw(data), len(dst)
	dst = slices.Grow(dst, src.Len())[:had+src.Len()]
	clear(dst[had:])
	if err := decode(c.row, src, 0, runOf(dst[had:])); err != nil {
		return dst[:had], fmt.Errorf("read rows as %v: %w", c.goType, err)
	}
	return dst, nil
}

func (l *layout) parseRaw(data []byte) arrow.ArrayData {
	aligned := alloc.Uncleared[byte](len(data))
	copy(aligned, data)
	return (&rawReader{aligned}).array(l.row.arrow)
}

// appendArray keeps every buffer at a multiple of eight bytes from the start. data has no offset.
func appendArray(dst []byte, data arrow.ArrayData) []byte {
	dst = appendWords(dst, data.Len(), data.NullN(), len(data.Buffers()))
	for i := range data.Buffers() {
		bytes := buffer[byte](data, i)
		dst = append(appendWords(dst, len(bytes)), bytes...)
		dst = append(dst, make([]byte, -len(bytes)&7)...)
	}
	for _, child := range data.Children() {
		dst = appendArray(dst, child)
	}
	return dst
}

func appendWords(dst []byte, words ...int) []byte {
	for _, word := range words {
		dst = binary.LittleEndian.AppendUint64(dst, uint64(word))
	}
	return dst
}

type rawReader struct{ rest []byte }

func (r *rawReader) word() int {
	word := binary.LittleEndian.Uint64(r.rest)
	r.rest = r.rest[8:]
	return int(word)
}

func (r *rawReader) array(t arrow.DataType) arrow.ArrayData {
	rows, nulls := r.word(), r.word()
	buffers := make([]*memory.Buffer, r.word())
	for i := range buffers {
		if size := r.word(); size > 0 {
			buffers[i], r.rest = memory.NewBufferBytes(r.rest[:size]), r.rest[(size+7)&^7:]
		}
	}
	var children []arrow.ArrayData
	if nested, ok := t.(arrow.NestedType); ok {
		children = make([]arrow.ArrayData, nested.NumFields())
		for i, field := range nested.Fields() {
			children[i] = r.array(field.Type)
		}
	}
	return array.NewData(t, rows, buffers, children, nulls, 0)
}
