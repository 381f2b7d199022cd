// Package block is the form in which rows rest and move: Arrow records, ordered by key group.
package block

import (
	"encoding/binary"
	"errors"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weirstream/weir/internal/codec"
)

// A Block is an immutable record whose rows lie in runs, one for each key group that has any.
type Block struct {
	Record arrow.Record
	Runs   []Run
	// Times is nil or has an entry for each row: its event time or, in state, its deadline.
	Times []int64

	spilled *extent // if set, only Runs is, until the block is loaded
}

// A Run is the rows of one key group, which follow those of the run before.
type Run struct{ Group, Rows int32 }

// Bytes returns the size of the block's buffers, which it may share with other slices.
func (b Block) Bytes() int64 {
	size := 8 * int64(len(b.Times))
	for _, column := range b.Record.Columns() {
		size += int64(column.Data().SizeInBytes())
	}
	return size
}

// Slice returns runs[from:to], which start at the given row, without copying.
func (b Block) Slice(from, to, row int) Block {
	if to-from == len(b.Runs) {
		return b
	}
	end := row
	for _, run := range b.Runs[from:to] {
		end += int(run.Rows)
	}
	part := Block{Record: b.Record.NewSlice(int64(row), int64(end)), Runs: b.Runs[from:to]}
	if b.Times != nil {
		part.Times = b.Times[row:end]
	}
	return part
}

// AppendIndex appends the block's runs and times, padded to a multiple of eight bytes.
func (b Block) AppendIndex(dst []byte) []byte {
	le := binary.LittleEndian
	dst = le.AppendUint32(le.AppendUint32(dst, uint32(len(b.Runs))), uint32(len(b.Times)))
	for _, run := range b.Runs {
		dst = le.AppendUint32(le.AppendUint32(dst, uint32(run.Group)), uint32(run.Rows))
	}
	for _, t := range b.Times {
		dst = le.AppendUint64(dst, uint64(t))
	}
	return dst
}

// ReadIndex is the inverse of AppendIndex. It returns a block with no record yet, and the bytes after.
func ReadIndex(data []byte) (b Block, rest []byte, err error) {
	le := binary.LittleEndian
	if len(data) < 8 {
		return b, nil, errShort
	}
	runs, times := int(le.Uint32(data)), int(le.Uint32(data[4:]))
	if data = data[8:]; len(data)/8 < runs+times {
		return b, nil, errShort
	}
	b.Runs = make([]Run, runs)
	for i := range b.Runs {
		b.Runs[i], data = Run{int32(le.Uint32(data)), int32(le.Uint32(data[4:]))}, data[8:]
	}
	if times > 0 {
		b.Times = make([]int64, times)
	}
	for i := range b.Times {
		b.Times[i], data = int64(le.Uint64(data)), data[8:]
	}
	return b, data, nil
}

var errShort = errors.New("a block's index is cut short")

// Append appends the whole block: its index, then its record as an Arrow IPC stream.
func (b Block) Append(dst []byte) ([]byte, error) { return codec.Marshal(b.AppendIndex(dst), b.Record) }

// A Sizer says how many rows to gather for the next block, so that blocks come to about a megabyte
// whatever a row holds. The zero value is ready.
type Sizer struct{ rows int }

const targetBytes, firstRows, maxRows = 1 << 20, 1024, 32 << 10

// Rows returns how many rows the next block should have.
func (s *Sizer) Rows() int {
	if s.rows == 0 {
		return firstRows
	}
	return s.rows
}

// Observe learns from a finished block, whose rows took rowSize bytes each as Go values.
func (s *Sizer) Observe(b Block, rowSize uintptr) {
	rows := b.Record.NumRows()
	s.rows = int(min(max(rows*targetBytes/(max(b.Bytes(), rows*int64(rowSize))+1), 1), maxRows))
}
