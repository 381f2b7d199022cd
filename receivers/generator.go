package receivers

import (
	"context"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"time"

	"github.com/weirstream/weir/dstream"
)

const (
	generatedVector = 1024
	// drainedRows is what a generator without a count gives to a draining job.
	drainedRows = 1000
	// leastSplitRows keeps a task's work above the cost of scheduling it.
	leastSplitRows = 16 * generatedVector
)

// Generate makes the rows row(0), row(1) and so on, as fast as the job takes them unless it has a
// [Rate]. Tasks call row concurrently, and again after a failure, so it must depend on nothing but
// the index. A resumed job carries on from its last index. Without a [Limit], a draining job gets
// 1,000 more rows. The name identifies the source in the checkpoint.
func Generate[T any](name string, row func(index int64) T, options ...GeneratorOption) dstream.Source[T] {
	return dstream.FromReplayable[T, int64, indexRange](newGenerator(name, row, options...))
}

// A GeneratorOption configures [Generate].
type GeneratorOption func(*generatorOptions)

type generatorOptions struct {
	rate       float64
	count      int64
	partitions int64
}

// Rate makes a generator give so many rows a second, over all partitions. A draining job ignores it.
func Rate(rowsPerSecond float64) GeneratorOption {
	return func(o *generatorOptions) { o.rate = rowsPerSecond }
}

// Limit ends a generator after n rows.
func Limit(n int64) GeneratorOption { return func(o *generatorOptions) { o.count = n } }

// Partitions deals a generator's rows to n partitions in turn. The default is one.
func Partitions(n int) GeneratorOption { return func(o *generatorOptions) { o.partitions = int64(n) } }

// An indexRange is the indexes From, From+Step and so on, below Until.
type indexRange struct{ From, Until, Step int64 }

// A generator's partitions advance together, so it has one position: the next index. That lets their
// number change between runs.
type generator[T any] struct {
	generatorOptions
	name string
	row  func(int64) T

	started    time.Time // when this run first planned
	firstIndex int64     // and where
}

const nextIndex = "next"

func newGenerator[T any](name string, row func(int64) T, options ...GeneratorOption) *generator[T] {
	g := &generator[T]{name: name, row: row}
	g.rate, g.count, g.partitions = math.Inf(1), math.MaxInt64, 1
	for _, option := range options {
		option(&g.generatorOptions)
	}
	return g
}

func (g *generator[T]) Info() dstream.SourceInfo { return dstream.SourceInfo{Name: g.name} }

func (g *generator[T]) Plan(_ context.Context, at *dstream.Positions[int64], limits dstream.Limits) (dstream.Offer[indexRange], error) {
	if !(g.rate > 0) || g.count < 0 || g.partitions < 1 {
		return dstream.Offer[indexRange]{}, dstream.Permanent(fmt.Errorf(
			"generator %s needs a positive Rate and Partitions, and a Limit that is not negative", g.name))
	}
	from, _ := at.Get(nextIndex)
	if g.started.IsZero() {
		g.started, g.firstIndex = limits.Now, from
	}
	if limits.Draining && g.count == math.MaxInt64 {
		g.count = from + drainedRows
	}
	due := max(g.due(limits), from)
	until := from + min(due-from, g.allowance(limits))
	if until > from {
		at.Set(nextIndex, until)
	}
	offer := dstream.Offer[indexRange]{Lag: map[string]int64{}, Ended: until >= g.count}
	if due == math.MaxInt64 {
		due = until // an endless supply is no backlog
	}
	for p := range g.partitions {
		partition := strconv.FormatInt(p, 10)
		offer.Lag[partition] = g.rowsBelow(due, p) - g.rowsBelow(until, p)
		offer.Splits = append(offer.Splits, g.splits(p, from, until, limits.Tasks)...)
	}
	return offer, nil
}

// due returns the index below which rows exist by now.
func (g *generator[T]) due(limits dstream.Limits) int64 {
	if limits.Draining || math.IsInf(g.rate, 1) {
		return g.count
	}
	rows := min(g.rate*limits.Now.Sub(g.started).Seconds(), 1<<62)
	return min(g.firstIndex+int64(rows), g.count)
}

func (g *generator[T]) allowance(limits dstream.Limits) int64 {
	held := int64(0)
	for _, isHeld := range limits.Held {
		if isHeld {
			held++
		}
	}
	if held >= g.partitions {
		return 0
	}
	rows := max(limits.Bytes/g.rowBytes(), 1)
	if limits.Rows > 0 {
		rows = min(rows, limits.Rows)
	}
	if limits.PartitionRows > 0 && limits.PartitionRows < rows {
		rows = min(rows, limits.PartitionRows*g.partitions)
	}
	return rows
}

// rowBytes guesses the size of a row, with something for what it points to.
func (g *generator[T]) rowBytes() int64 { return int64(reflect.TypeFor[T]().Size()) + 32 }

// rowsBelow counts the rows of partition p whose index is below limit.
func (g *generator[T]) rowsBelow(limit, p int64) int64 {
	return (limit - p + g.partitions - 1) / g.partitions
}

// splits cuts partition p's rows between two indexes into its share of the tasks.
func (g *generator[T]) splits(p, from, until int64, tasks int) []dstream.Split[indexRange] {
	first, end := g.rowsBelow(from, p), g.rowsBelow(until, p)
	pieces := max(int64(tasks)/g.partitions, 1)
	size := max((end-first+pieces-1)/pieces, leastSplitRows)
	var splits []dstream.Split[indexRange]
	for ; first < end; first += size {
		rows := min(size, end-first)
		start := p + first*g.partitions
		splits = append(splits, dstream.Split[indexRange]{
			Partition: strconv.FormatInt(p, 10),
			Range:     indexRange{From: start, Until: start + rows*g.partitions, Step: g.partitions},
			Bytes:     rows * g.rowBytes(),
		})
	}
	return splits
}

func (g *generator[T]) Read(ctx context.Context, r indexRange, out dstream.Emitter[T]) error {
	rows := make([]T, 0, min(generatedVector, (r.Until-r.From)/r.Step))
	for i := r.From; i < r.Until && ctx.Err() == nil; {
		for rows = rows[:0]; i < r.Until && len(rows) < generatedVector; i += r.Step {
			rows = append(rows, g.row(i))
		}
		if err := out.Emit(rows); err != nil {
			return err
		}
	}
	return ctx.Err()
}
