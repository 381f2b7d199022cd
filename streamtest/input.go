package streamtest

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/internal/flow"
	"github.com/weirstream/weir/internal/plan"
)

// An Input is a source that a test feeds. Like a Kafka topic it keeps its rows, so a job that is
// restarted reads on from its checkpoint.
//
// As an [Option] it replaces the source whose stream has its name, or whose [dstream.SourceInfo] has.
// The source's event-time settings stay.
type Input[T any] struct {
	name       string
	mu         sync.Mutex
	partitions map[string][]T
}

// NewInput returns an empty input.
func NewInput[T any](name string) *Input[T] {
	return &Input[T]{name: name, partitions: map[string][]T{}}
}

// Add adds rows for the next step to read.
func (in *Input[T]) Add(rows ...T) { in.AddTo(in.name, rows...) }

// AddTo is Add for one of several source partitions, each of which has a watermark of its own. With
// no rows it only makes the partition known.
func (in *Input[T]) AddTo(partition string, rows ...T) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.partitions[partition] = append(in.partitions[partition], rows...)
}

// Source returns the input as a source.
func (in *Input[T]) Source() dstream.Source[T] { return dstream.FromReplayable(replay[T]{in}) }

// Stream reads the input in a builder.
func (in *Input[T]) Stream(job *dstream.Job) dstream.DStream[T] {
	return dstream.Read(job, in.Source())
}

func (in *Input[T]) apply(j *Job) {
	standIn(func(nodes []*plan.Node, _ []*plan.Table) error {
		return replace[T](nodes, "source", in.name, sourceNames, func(n *plan.Node) {
			own := flow.Of[T](in.Stream(new(dstream.Job))).Node()
			n.Source, n.Run, n.Receive, n.Close, n.OnDriver = own.Source, own.Run, nil, nil, false
		})
	}).apply(j)
}

func sourceNames(n *plan.Node) []string {
	if source, ok := n.Source.(interface{ Info() dstream.SourceInfo }); ok {
		return []string{n.Name, source.Info().Name}
	}
	return nil
}

type replay[T any] struct{ *Input[T] }

type rowRange struct {
	Partition string
	From, To  int64
}

func (r replay[T]) Info() dstream.SourceInfo { return dstream.SourceInfo{Name: r.name} }

func (r replay[T]) Plan(_ context.Context, at *dstream.Positions[int64], limits dstream.Limits) (dstream.Offer[rowRange], error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	offer := dstream.Offer[rowRange]{Lag: map[string]int64{}, Ended: limits.Draining}
	for _, partition := range slices.Sorted(maps.Keys(r.partitions)) {
		from, _ := at.Get(partition)
		unread := int64(len(r.partitions[partition])) - from
		take := within(within(unread, limits.PartitionRows), (limits.Rows+int64(len(r.partitions))-1)/int64(len(r.partitions)))
		if limits.Held[partition] {
			take = 0
		}
		offer.Lag[partition], offer.Ended = unread-take, offer.Ended && take == unread
		for i, cuts := int64(0), min(take, int64(limits.Tasks)); i < cuts; i++ {
			cut := rowRange{partition, from + take*i/cuts, from + take*(i+1)/cuts}
			offer.Splits = append(offer.Splits, dstream.Split[rowRange]{Partition: partition, Range: cut, Bytes: cut.To - cut.From})
			at.Set(partition, cut.To)
		}
	}
	return offer, nil
}

// within applies a limit, of which 0 is none.
func within(n, limit int64) int64 {
	if limit == 0 {
		return n
	}
	return min(n, limit)
}

func (r replay[T]) Read(_ context.Context, cut rowRange, out dstream.Emitter[T]) error {
	r.mu.Lock()
	rows := r.partitions[cut.Partition][cut.From:cut.To]
	r.mu.Unlock()
	return out.Emit(rows)
}
