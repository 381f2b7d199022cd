package plan

import (
	"math"
	"time"

	"github.com/weirstream/weir/internal/blob"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/scheduler"
)

// A Batch is what all tasks of a batch are told. Times are Unix nanoseconds.
type Batch struct {
	ID uint64
	// Time is the batch's time, and Previous that of the batch before. Under a backlog they are equal.
	Time, Previous int64
	// Clock is the driver's clock when it planned the batch.
	Clock int64
	// Commits says that the batch ends in a commit, so state must be written.
	Commits bool
	// MaxInline is the largest part of output that may ride in the commit instead of a file.
	MaxInline int
	Marks     map[int]Marks  `cbor:",omitempty"` // by source node
	Tables    []blob.Ref     `cbor:",omitempty"` // by table
	Layouts   map[int]Layout `cbor:",omitempty"` // by shuffle node
	// Sample lists the outputs of which tasks should report a few rows.
	Sample []int `cbor:",omitempty"`
}

// Fires reports whether a stream with the given slide has a batch now.
func (b *Batch) Fires(slide time.Duration) bool {
	return slide == 0 || Floor(b.Time, slide) > b.Previous
}

// Arrival is the time that the batch's rows count as having arrived at: the batch's own or, if an
// earlier batch had that too and so has fired its windows, just after.
func (b *Batch) Arrival() int64 { return max(b.Time, b.Previous+1) }

// Floor rounds a time down to a multiple of period.
func Floor(t int64, period time.Duration) int64 {
	rest := t % int64(period)
	if rest < 0 {
		rest += int64(period)
	}
	return t - rest
}

// A Layout deals the key groups of a shuffle to partitions.
type Layout struct {
	Groups     int
	Partitions [][]int  // each ascending
	Owners     []string `cbor:",omitempty"` // the executor of each partition, if the node is Nearby
}

// Marks are a batch's two watermarks. Rows before Late are late: results that they belong to may
// have been emitted. Once the batch's rows are in, no more are expected before Close, which is the
// next batch's Late.
type Marks struct{ Late, Close int64 }

// The watermarks before any row, and after the last.
const (
	BeginningOfTime = math.MinInt64
	EndOfTime       = math.MaxInt64
)

// A clock is a source whose watermark reaches a node, and how far it is held back on the way.
type clock struct {
	source   int
	holdback time.Duration
}

func (n *Node) findClocks() {
	n.clocks = nil
	if n.EventTime != nil {
		n.clocks = []clock{{source: n.ID}}
	}
	for _, in := range n.Inputs {
	next:
		for _, c := range in.From.clocks {
			c.holdback += in.From.Holdback
			for i, known := range n.clocks {
				if known.source == c.source {
					n.clocks[i].holdback = max(known.holdback, c.holdback)
					continue next
				}
			}
			n.clocks = append(n.clocks, c)
		}
	}
}

// MarksOf returns the watermarks of a node's input: the least of those of the sources upstream.
func (b *Batch) MarksOf(n *Node) Marks {
	if len(n.clocks) == 0 {
		return Marks{BeginningOfTime, BeginningOfTime}
	}
	least := Marks{EndOfTime, EndOfTime}
	for _, c := range n.clocks {
		marks := b.Marks[c.source]
		least = Marks{min(least.Late, c.hold(marks.Late)), min(least.Close, c.hold(marks.Close))}
	}
	return least
}

func (c clock) hold(mark int64) int64 {
	if mark == EndOfTime || mark < BeginningOfTime+int64(c.holdback) {
		return mark
	}
	return mark - int64(c.holdback)
}

// A Split is a range of a source partition, in the source's own encoding.
type Split struct {
	Partition string
	Range     []byte
	Bytes     int64
}

// Received is the Range of a split of a receiver's log.
type Received struct {
	Log      string
	From, To uint64
}

// A Spec is one attempt at a task, as data.
type Spec struct {
	Attempt   uint64
	Partition int
	Splits    []Split `cbor:",omitempty"` // for a source
	// Adopts names a task that was started early, and that the attempt finishes if its executor has it.
	Adopts uint64 `cbor:",omitempty"`
	Feeds  []Feed `cbor:",omitempty"` // for an operator that reads its sources in place
	// Stamps has, for each key group of the partition, the attempt that left its state as this task
	// must find it, or 0 if that is as the checkpoint has it.
	Stamps []uint64 `cbor:",omitempty"`
	// Rewrite is the task's part in shortening the history.
	Rewrite state.Rewrite `cbor:",omitzero"`
}

// A Result is what a finished task hands to the commit. Its shuffle output stays on the executor.
type Result struct {
	Layer     *state.Layer                  `cbor:",omitempty"`
	State     state.Size                    // of the partition, afterwards
	Parts     []Part                        `cbor:",omitempty"`
	Counters  map[string]int64              `cbor:",omitempty"`
	Seen      map[string]scheduler.Sighting `cbor:",omitempty"` // event times, by source partition
	GroupRows []int64                       `cbor:",omitempty"` // input rows, for each key group of the partition
	Work      []Work                        // for each node that took part
	// Letters has excerpts of the first few dead letters. Lost counts those, of all, that stand for lost input.
	Letters []Letter `cbor:",omitempty"`
	Lost    int64    `cbor:",omitempty"`
	Samples []Sample `cbor:",omitempty"`
	Fed     []Fed    `cbor:",omitempty"`
}

// A Part is staged output.
type Part struct {
	Node int // the output, or DeadLetters
	Rows int
	Blob blob.Ref
}

// DeadLetters stands for the job's dead-letter output where a node ID is expected.
const DeadLetters = -1

// Work is what one node did in one task.
type Work struct {
	_        struct{} `cbor:",toarray"`
	Node     int
	Rows     int64 // that it produced or, for an output, took
	Rejected int64
	Late     int64
	Took     time.Duration
}
