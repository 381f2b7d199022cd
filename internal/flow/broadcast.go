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
	return builder.finish(), nil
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
	return builder.finish(), nil
}

// entries is one version of a table. Its keys lead to values by number, so that equal strings, which
// most tables are full of, are held once and stay in cache.
type entries[K comparable, V any] struct {
	numbers *table.Lookup[K]
	values  []V // values[0] is the zero value, for missing keys
}

// maxShared is how many distinct strings a table looks for repeats of.
const maxShared = 1 << 16

// A builder fills a table from records, so its values point into those and not into the user's memory.
type builder[K comparable, V any] struct {
	entries[K, V]
	codec *codec.Codec[Pair[K, V]]
	rows  []Pair[K, V]

	packer *table.Packer[string] // nil unless V is a string
	texts  []string
	shared table.Table[int32] // the number of each string
}

func (b *Broadcast[K, V]) newBuilder() *builder[K, V] {
	builder := &builder[K, V]{entries: entries[K, V]{table.NewLookup(b.keys), make([]V, 1)}, codec: b.rows}
	if reflect.TypeFor[V]().Kind() == reflect.String {
		builder.packer = table.NewPacker(Keys[string]())
	}
	return builder
}

func (b *builder[K, V]) take(record arrow.Record) error {
	reader, err := b.codec.Reader(record)
	for row, end := 0, int(record.NumRows()); row < end && err == nil; row += VectorRows {
		b.rows = slices.Grow(b.rows[:0], VectorRows)[:min(VectorRows, end-row)]
		if err = reader.Read(b.rows, row); err == nil {
			b.numbers.Put(b.numbered())
		}
	}
	return fault.Permanent(err)
}

// numbered stores the values of b.rows, and returns the rows with numbers in their place.
func (b *builder[K, V]) numbered() []Pair[K, int32] {
	rows := make([]Pair[K, int32], len(b.rows))
	if b.packer == nil || b.shared.Len() >= maxShared {
		for i, row := range b.rows {
			rows[i], b.values = Pair[K, int32]{Key: row.Key, Value: int32(len(b.values))}, append(b.values, row.Value)
		}
		return rows
	}
	b.texts = b.texts[:0]
	for i := range b.rows {
		b.texts = append(b.texts, *(*string)(unsafe.Pointer(&b.rows[i].Value)))
	}
	for i, id := range b.shared.Insert(b.packer.Pack(b.texts)) {
		if id < 0 {
			text := strings.Clone(b.texts[i])
			*b.shared.Value(-id), b.values = int32(len(b.values)), append(b.values, *(*V)(unsafe.Pointer(&text)))
		}
		rows[i] = Pair[K, int32]{Key: b.rows[i].Key, Value: *b.shared.Value(max(id, -id))}
	}
	return rows
}

func (b *builder[K, V]) finish() *entries[K, V] {
	b.numbers.Seal()
	return new(b.entries)
}

// A Finder looks keys up in the version of a table that its task's batch uses.
type Finder[K comparable, V any] struct {
	task    *plan.Task
	table   *plan.Table
	packer  *table.Packer[K]
	entries *entries[K, V]
	numbers []int32
}

// Finder returns a Finder for one task.
func (b *Broadcast[K, V]) Finder(t *plan.Task) *Finder[K, V] {
	return &Finder[K, V]{task: t, table: b.Table, packer: table.NewPacker(b.keys)}
}

// Find returns the index in values of each key's value, which is 0 if the key is missing. The numbers
// are valid until the next call.
func (f *Finder[K, V]) Find(keys []K) (numbers []int32, values []V, err error) {
	if f.entries == nil {
		version, err := f.task.Host.Table(f.task.Context, f.table, f.task.Batch.Tables[f.table.ID])
		if err != nil {
			return nil, nil, fault.Transient(err)
		}
		f.entries = version.(*entries[K, V])
	}
	f.numbers = slices.Grow(f.numbers[:0], len(keys))[:len(keys)]
	f.entries.numbers.Find(f.numbers, keys, f.packer)
	return f.numbers, f.entries.values, nil
}
