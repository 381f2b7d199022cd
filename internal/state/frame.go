package state

import (
	"context"
	"encoding/binary"
	"errors"
	"iter"
	"slices"

	"github.com/weirstream/weir/internal/block"
	"github.com/weirstream/weir/internal/codec"
	"github.com/weirstream/weir/internal/store"
	"github.com/weirstream/weir/internal/table"
)

// A Frame is a piece of a layer: entries of one map that one batch changed in one way.
//
// The first time that an entry is written, it gets a number in its group. Later changes name it by
// that, so they cost neither the bytes of its key nor, when they are replayed, a lookup.
type Frame struct {
	Batch  uint64
	Map    int
	Change Change
	// Numbers is nil or has the number of each row's entry, which is 0 if it has none.
	Numbers []table.ID
	block.Block
}

// A Change is what a frame does to its entries.
type Change uint32

const (
	// Set rows have keys and values. Each takes its number from any entry that had it.
	Set Change = iota
	// Removed rows have only keys.
	Removed
	// Updated rows have only values, for the entries that hold their numbers.
	Updated
)

const frameHead = 24

// ErrFrame says that a frame which passed its checksum makes no sense.
var ErrFrame = errors.New("a state frame is malformed")

func (f Frame) append(dst []byte) ([]byte, error) { return codec.Marshal(f.appendHead(dst), f.Record) }

// appendHead appends all of the frame but its record.
func (f Frame) appendHead(dst []byte) []byte {
	le := binary.LittleEndian
	dst = le.AppendUint32(le.AppendUint32(le.AppendUint64(dst, f.Batch), uint32(f.Map)), uint32(f.Change))
	dst = le.AppendUint32(le.AppendUint32(dst, uint32(len(f.Numbers))), 0)
	start := len(dst)
	dst = appendGaps(dst, f.Numbers)
	dst = append(dst, make([]byte, (start-len(dst))&7)...)
	le.PutUint32(dst[start-4:], uint32(len(dst)-start))
	return f.AppendIndex(dst)
}

// appendGaps writes each number as its distance from the last. Within a run they ascend, so most take a byte.
func appendGaps(dst []byte, numbers []table.ID) []byte {
	var last table.ID
	for _, number := range numbers {
		dst, last = binary.AppendUvarint(dst, uint64(uint32(number-last))), number
	}
	return dst
}

// parseFrame is the inverse of append. It leaves the record and numbers out unless wanted says otherwise.
func parseFrame(data []byte, wanted func(Frame) bool) (Frame, error) {
	f, record, err := parseHead(data, wanted)
	if record != nil {
		f.Record, err = codec.Unmarshal(record)
	}
	return f, err
}

// parseHead is the inverse of appendHead. It returns the bytes that follow, or nil if the frame is not wanted.
func parseHead(data []byte, wanted func(Frame) bool) (f Frame, rest []byte, err error) {
	le := binary.LittleEndian
	if len(data) < frameHead || int(le.Uint32(data[20:])) > len(data)-frameHead {
		return f, nil, ErrFrame
	}
	f = Frame{Batch: le.Uint64(data), Map: int(le.Uint32(data[8:])), Change: Change(le.Uint32(data[12:]))}
	count, gaps := le.Uint32(data[16:]), data[frameHead:][:le.Uint32(data[20:])]
	if f.Block, data, err = block.ReadIndex(data[frameHead+len(gaps):]); err != nil || wanted != nil && !wanted(f) {
		return f, nil, err
	}
	if count > 0 {
		f.Numbers = make([]table.ID, count)
	}
	var last table.ID
	for i := range f.Numbers {
		gap, size := binary.Uvarint(gaps)
		if last += table.ID(gap); size <= 0 || last < 0 {
			return f, nil, ErrFrame
		}
		f.Numbers[i], gaps = last, gaps[size:]
	}
	return f, data, nil
}

// Frames yields, oldest first, the frames that hold current rows of any group in wanted. Only the
// runs for which [History.Current] is true count.
func (h *History) Frames(ctx context.Context, s store.Store, wanted GroupSet) iter.Seq2[Frame, error] {
	counts := func(f Frame) bool {
		return slices.ContainsFunc(f.Runs, func(r block.Run) bool { return wanted.Has(int(r.Group)) && h.Current(int(r.Group), f.Batch) })
	}
	return func(yield func(Frame, error) bool) {
		for _, layer := range h.Layers {
			if !h.needs(layer, &wanted) {
				continue
			}
			for data, err := range layer.Blob.Frames(ctx, s) {
				var f Frame
				if err == nil {
					f, err = parseFrame(data, counts)
				}
				if (err != nil || f.Record != nil) && !yield(f, err) || err != nil {
					return
				}
			}
		}
	}
}

// part returns the part of a column from a row on, or nil if there is no such column.
func part[T any](column []T, from, n int) []T {
	if column == nil {
		return nil
	}
	return column[from:][:n]
}
