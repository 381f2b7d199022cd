package flow

import (
	"cmp"
	"context"
	"iter"
	"reflect"
	"slices"
	"strings"
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weirstream/weir/internal/blob"
	"github.com/weirstream/weir/internal/block"
	"github.com/weirstream/weir/internal/codec"
	"github.com/weirstream/weir/internal/fault"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/table"
)

// A Broadcast is a lookup table with its types.
type Broadcast[K comparable, V any] struct {
	Table *plan.Table
	keys  *codec.Key[K]
	rows  *codec.Codec[Pair[K, V]]
}

// A Loader calls put for each entry of a table.
type Loader[K comparable, V any] = func(ctx context.Context, put func(K, V)) error

// NewBroadcast adds a table to a job.
func NewBroadcast[K comparable, V any](job *plan.Job, name string, load Loader[K, V]) *Broadcast[K, V] {
	b := &Broadcast[K, V]{keys: Keys[K](), rows: plan.Must(codec.For[Pair[K, V]]())}
	b.Table = &plan.Table{Origin: plan.Caller(), Name: name, Loader: load, Load: b.load, Read: b.read}
	job.AddTable(b.Table)
	return b
}

func (b *Broadcast[K, V]) load(ctx context.Context, w *blob.Writer, build bool) (any, error) {
	var (
		rows    []Pair[K, V]
		builder = b.newBuilder()
		sizer   block.Sizer
		failed  error
	)
	flush := func() {
		record, err := b.rows.Pack(rows)
		rows = rows[:0]
		if err = cmp.Or(failed, err); err == nil {
			sizer.Observe(block.Block{Record: record}, unsafe.Sizeof(rows[0]))
			err = w.Frame(func(dst []byte) ([]byte, error) { return codec.Marshal(dst, record) })
		}
		if err == nil && build {
			err = builder.take(record)
		}
		failed = err
	}
	err := plan.Protect(func() error {
		defer flush()
		return b.Table.Loader.(Loader[K, V])(ctx, func(key K, value V) {
			if rows = append(rows, Pair[K, V]{Key: key, Value: value}); len(rows) >= sizer.Rows() {
				flush()
			}
		})
	})
	if err = cmp.Or(err, failed); err != nil || !build {
		return nil, err
	}
	return builder.entries, builder.addWaiting()
}

func (b *Broadcast[K, V]) read(frames iter.Seq2[[]byte, error]) (any, error) {
	builder := b.newBuilder()
	for frame, err := range frames {
		var record arrow.Record
		if err == nil {
			record, err = codec.Unmarshal(frame)
		}
		if err == nil {
			err = builder.take(record)
		}
		if err != nil {
			return nil, err
		}
	}
	return builder.entries, builder.addWaiting()
}

// entries is one version of a table. Its keys lead to values by number, so that equal strings, which
// most tables are full of, are held once and stay in cache.
type entries[V any] struct {
	numbers table.Table[int32]
	values  []V // values[0] is the zero value, for missing keys
}

// maxShared is how many distinct strings a table looks for repeats of.
const maxShared = 1 << 16

// A builder fills a table from records, so its values point into those and not into the user's memory.
type builder[K comparable, V any] struct {
	codec   *codec.Codec[Pair[K, V]]
	packer  *table.Packer[K]
	entries *entries[V]
	rows    []Pair[K, V]
	shared  map[string]int32 // nil unless V is a string

	waiting     []arrow.Record
	waitingRows int
}

func (b *Broadcast[K, V]) newBuilder() *builder[K, V] {
	builder := &builder[K, V]{codec: b.rows, packer: table.NewPacker(b.keys), entries: &entries[V]{values: make([]V, 1)}}
	builder.entries.numbers.Reserve(0)
	if reflect.TypeFor[V]().Kind() == reflect.String {
		builder.shared = map[string]int32{}
	}
	return builder
}

// take holds records back, so that the table can be sized for them: growing it takes longer than filling it.
func (b *builder[K, V]) take(record arrow.Record) error {
	b.waiting, b.waitingRows = append(b.waiting, record), b.waitingRows+int(record.NumRows())
	if b.waitingRows < max(b.entries.numbers.Len(), 2<<20) {
		return nil
	}
	return b.addWaiting()
}

// addWaiting makes room for all the rows to come only while a large table's keys hardly repeat.
func (b *builder[K, V]) addWaiting() error {
	keys := &b.entries.numbers
	for _, record := range b.waiting {
		had, rows := keys.Len(), int(record.NumRows())
		if err := b.add(record); err != nil {
			return fault.Permanent(err)
		}
		b.waitingRows -= rows
		if had > 64<<10 && keys.Len()-had > rows*9/10 {
			keys.Reserve(b.waitingRows)
		}
	}
	b.waiting = nil
	return nil
}

func (b *builder[K, V]) number(value *V) int32 {
	next := int32(len(b.entries.values))
	if b.shared != nil && len(b.shared) < maxShared {
		text := (*string)(unsafe.Pointer(value))
		if number, ok := b.shared[*text]; ok {
			return number
		}
		*text = strings.Clone(*text)
		b.shared[*text] = next
	}
	b.entries.values = append(b.entries.values, *value)
	return next
}

func (b *builder[K, V]) add(record arrow.Record) error {
	reader, err := b.codec.Reader(record)
	if err != nil {
		return err
	}
	for row, end := 0, int(record.NumRows()); row < end; row += VectorRows {
		b.rows = slices.Grow(b.rows[:0], VectorRows)[:min(VectorRows, end-row)]
		if err := reader.Read(b.rows, row); err != nil {
			return err
		}
		ids := b.entries.numbers.Insert(table.PackPairs(b.packer, b.rows))
		numbers := b.entries.numbers.Values()
		for i, id := range ids {
			numbers[max(id, -id)] = b.number(&b.rows[i].Value)
		}
	}
	return nil
}

// A Finder looks keys up in the version of a table that its task's batch uses.
type Finder[K comparable, V any] struct {
	task    *plan.Task
	table   *plan.Table
	packer  *table.Packer[K]
	entries *entries[V]
	numbers []int32
	values  []V
}

// Finder returns a Finder for one task.
func (b *Broadcast[K, V]) Finder(t *plan.Task) *Finder[K, V] {
	return &Finder[K, V]{task: t, table: b.Table, packer: table.NewPacker(b.keys)}
}

// Find returns the value of each key, and a number that is 0 if the key is missing. Both are valid
// until the next call.
func (f *Finder[K, V]) Find(keys []K) (values []V, numbers []int32, err error) {
	if f.entries == nil {
		version, err := f.task.Host.Table(f.task.Context, f.table, f.task.Batch.Tables[f.table.ID])
		if err != nil {
			return nil, nil, fault.Transient(err)
		}
		f.entries = version.(*entries[V])
	}
	f.numbers, f.values = slices.Grow(f.numbers[:0], len(keys)), slices.Grow(f.values[:0], len(keys))
	numbers, values = f.numbers[:len(keys)], f.values[:len(keys)]
	byID, byNumber := f.entries.numbers.Values(), f.entries.values
	// Loops of their own let the cache misses overlap.
	for i, id := range f.entries.numbers.Find(f.packer.Pack(keys)) {
		numbers[i] = byID[id]
	}
	for i, number := range numbers {
		values[i] = byNumber[number]
	}
	return values, numbers, nil
}
