package plan

import (
	"context"
	"iter"
	"time"

	"github.com/weirstream/weir/internal/blob"
)

// A Job collects what the user's builder declares. Its fields are unexported because dstream.Job has
// the same layout.
type Job struct {
	interval  time.Duration
	outputs   []*Node
	tables    []*Table
	listeners []any
	lockstep  bool
	swap      Swap
	size      Size
}

// A Size is the processes that a job's code asks for. Zero leaves the choice to the settings.
type Size struct{ Workers, Slots int }

// Size returns the job's size, for the builder to set.
func (j *Job) Size() *Size { return &j.size }

// A Swap lets a test put its own connectors in place of a job's. It is called with each source, sink
// and table once the builder has returned, when their names are known.
type Swap func(nodes []*Node, tables []*Table) error

// Interval returns the fixed batch interval, or 0 if it tunes itself.
func (j *Job) Interval() time.Duration { return j.interval }

// AddOutput makes a node, and all that it depends on, part of its job.
func AddOutput(n *Node) {
	if n.Job == nil {
		Refuse("a static RDD cannot be an output; combine it with a stream")
	}
	n.Job.outputs = append(n.Job.outputs, n)
}

// AddListener registers a listener. Package dstream declares its type.
func (j *Job) AddListener(listener any) { j.listeners = append(j.listeners, listener) }

// reconcile refuses to combine streams with different slides. A slide of exactly one interval fits a
// stream that has every batch, so long as each tick of the clock gets exactly one batch.
func (j *Job) reconcile(a, b time.Duration) {
	if min(a, b) != 0 || max(a, b) != j.interval {
		Refuse("its inputs have different slides, %s and %s; window them to the same slide", slideText(a), slideText(b))
	}
	j.lockstep = true
}

func slideText(slide time.Duration) string {
	if slide == 0 {
		return "every batch"
	}
	return "every " + slide.String()
}

// A Table is a lookup table that the driver loads and every executor holds a copy of.
type Table struct {
	Origin
	ID      int
	Name    string
	Refresh time.Duration // 0 loads it once
	// Load runs the user's loader and writes the table to w. If build is set, it also returns the table.
	Load func(ctx context.Context, w *blob.Writer, build bool) (any, error)
	// Read rebuilds the table from what Load wrote.
	Read func(frames iter.Seq2[[]byte, error]) (any, error)
	// Loader points to the user's function, for a Swap.
	Loader any
}

// AddTable registers a table under a name of its own.
func (j *Job) AddTable(t *Table) {
	for _, other := range j.tables {
		if other.Name == t.Name {
			Refuse("the table at %s is also called %q; give each its own name", other.Site, t.Name)
		}
	}
	t.ID, j.tables = len(j.tables), append(j.tables, t)
}
