package checkpoint

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"iter"
	"maps"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weirstream/weir/internal/codec"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/store"
)

// An Entry is a current row of stored state, read without the job's types.
type Entry struct {
	Group int             `json:"group"`
	Map   int             `json:"map"` // which of the operator's maps holds it
	Key   json.RawMessage `json:"key"`
	Value json.RawMessage `json:"value,omitempty"`
	Timer *int64          `json:"timer,omitempty"` // when it is due, in Unix nanoseconds
}

// passBytes is about how much of a history one pass of Entries gathers.
const passBytes = 32 << 20

// Entries yields the current entries of the given key groups, or of all for nil, in a fixed order.
// It holds a few groups in memory at a time, and at least one. An error ends the sequence; beside a
// live driver, which removes replaced files, it may call for a newer history.
func Entries(ctx context.Context, s store.Store, h state.History, groups []int) iter.Seq2[Entry, error] {
	if groups == nil {
		for group := range h.Base {
			groups = append(groups, group)
		}
	}
	perPass := max(1, int(passBytes*int64(len(h.Base))/(h.Total.Bytes+1)))
	return func(yield func(Entry, error) bool) {
		for some := range slices.Chunk(groups, perPass) {
			entries, err := gather(ctx, s, &h, some)
			if err != nil {
				yield(Entry{}, err)
				return
			}
			for _, id := range slices.Sorted(maps.Keys(entries)) {
				if !yield(entries[id], nil) {
					return
				}
			}
		}
	}
}

// An entrySet holds entries by their group, map and key.
type entrySet struct {
	entries  map[string]Entry
	numbered map[entryNumber]string
}

type entryNumber struct{ group, inMap, number int }

func gather(ctx context.Context, s store.Store, h *state.History, groups []int) (map[string]Entry, error) {
	var wanted state.GroupSet
	for _, group := range groups {
		wanted.Add(group)
	}
	set := entrySet{map[string]Entry{}, map[entryNumber]string{}}
	for f, err := range h.Frames(ctx, s, wanted) {
		if err != nil {
			return nil, err
		}
		end := 0
		for _, run := range f.Runs {
			group, row := int(run.Group), end
			end += int(run.Rows)
			if !wanted.Has(group) || !h.Current(group, f.Batch) {
				continue
			}
			if err := set.apply(f, group, row, end); err != nil {
				return nil, err
			}
		}
	}
	return set.entries, ctx.Err()
}

func (s entrySet) apply(f state.Frame, group, row, end int) error {
	prefix := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(group)), uint32(f.Map))
	for line, err := range codec.JSONRows(f.Record, row, end) {
		entry := Entry{Group: group, Map: f.Map}
		if err == nil {
			err = json.Unmarshal(line, &entry) // a row is a Key and a Value
		}
		if err != nil {
			return err
		}
		if f.Times != nil && f.Times[row] != state.Never {
			entry.Timer = new(f.Times[row])
		}
		id := string(appendIdentity(prefix, f.Record.Column(0), row))
		if f.Change == state.Updated {
			id = s.numbered[entryNumber{group, f.Map, int(f.Numbers[row])}]
			if entry.Key = s.entries[id].Key; entry.Key == nil {
				return state.ErrFrame
			}
		} else if f.Numbers != nil {
			s.numbered[entryNumber{group, f.Map, int(f.Numbers[row])}] = id
		}
		s.entries[id] = entry
		if f.Change == state.Removed {
			delete(s.entries, id)
		}
		row++
	}
	return nil
}

// appendIdentity appends bytes that differ for different keys. JSON would not, for invalid UTF-8.
func appendIdentity(dst []byte, keys arrow.Array, row int) []byte {
	switch keys := keys.(type) {
	case *array.Struct:
		for i := range keys.NumField() {
			dst = appendIdentity(dst, keys.Field(i), row)
		}
		return dst
	case array.ListLike: // of a fixed length
		for i, end := keys.ValueOffsets(row); i < end; i++ {
			dst = appendIdentity(dst, keys.ListValues(), int(i))
		}
		return dst
	}
	text := keys.ValueStr(row)
	return binary.BigEndian.AppendUint32(append(dst, text...), uint32(len(text)))
}
