package stateful

import (
	"fmt"
	"time"

	"github.com/weirstream/weir/internal/flow"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/state"
)

// Windows says how event time is cut: into sessions if Gap is set, and else into fixed windows that
// start at Offset plus the multiples of Slide.
type Windows struct {
	Size, Slide, Offset, Gap time.Duration
	Updates                  bool
}

// pane returns the longest period that no window's edge cuts.
func (w Windows) pane() time.Duration {
	a, b := w.Size, w.Slide
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// An Aggregate says how values add up. Add and Merge may change and return their first argument.
type Aggregate[V, A any] struct {
	Create func(V) A
	Add    func(A, V) A
	Merge  func(A, A) A
}

// A Windowed is the aggregate of one key in one window.
type Windowed[K, A any] struct {
	Key        K
	Start, End time.Time
	Value      A
	Final      bool
}

// String gives "(key, start to end, value)".
func (w Windowed[K, A]) String() string {
	const layout = "2006-01-02 15:04:05.999999"
	text := fmt.Sprintf("(%+v, %s to %s, %+v", w.Key, w.Start.Format(layout), w.End.Format(layout), w.Value)
	if !w.Final {
		return text + " so far)"
	}
	return text + ")"
}

// results is the output of a window operator.
type results[K, A any] struct {
	*flow.Out[Windowed[K, A]]
	timed bool
}

// emit gives a result the last instant of its window as event time, so that it is not late downstream.
func (r results[K, A]) emit(key K, start, end int64, value A, final bool) {
	if r.timed {
		r.Times = append(r.Times, end-1)
	}
	r.Add(Windowed[K, A]{key, instant(start), instant(end), value, final})
}

// PerWindow aggregates the values of each key in each window.
func PerWindow[K comparable, V, A any](in flow.Of[flow.Pair[K, V]], w Windows, aggregate Aggregate[V, A]) flow.Of[Windowed[K, A]] {
	k := flow.NewKeyed[Windowed[K, A]]()
	k.Node.Timed = !w.Updates // a window over updates would count a row many times
	switch {
	case w.Gap > 0:
		return sessionWindows(k, in, w, aggregate)
	case w.Size > 0:
		return fixedWindows(k, in, w, aggregate)
	}
	plan.Refuse("the windows are a zero value; make them with Tumbling, Sliding or Sessions")
	return flow.Of[Windowed[K, A]]{}
}

// fixed is one task of tumbling or sliding windows. Rows add up in open entries, each with a timer for
// its end. An entry is a window, unless sliding windows give only final results: then it is a pane,
// which goes on to the slider when it closes.
type fixed[K comparable, A any] struct {
	results[K, A]
	merge   func(A, A) A
	entries grid
	length  int64 // of an entry
	open    *state.Map[paneKey[K], A]
	key     paneKey[K]
}

func fixedWindows[K comparable, V, A any](k flow.Keyed[Windowed[K, A]], in flow.Of[flow.Pair[K, V]], w Windows, aggregate Aggregate[V, A]) flow.Of[Windowed[K, A]] {
	n, panes := k.Node, newGrid(w.pane(), w.Offset)
	n.Cutoff = func(b *plan.Batch) int64 { // a row is in time while all of its windows are open
		late := b.MarksOf(n).Late
		if late == plan.BeginningOfTime || late == plan.EndOfTime {
			return late
		}
		return panes.floor(late)
	}
	input := shufflePanes(k, in, panes,
		func(v stamped[V]) A { return aggregate.Create(v.Value) },
		func(a A, v stamped[V]) A { return aggregate.Add(a, v.Value) })
	overlap, kind := w.Size > w.Slide, fmt.Sprintf("windows of %s every %s from %s", w.Size, w.Slide, w.Offset)
	if overlap && w.Updates {
		kind += " with updates"
	}
	open := flow.State[paneKey[K], A](k, kind)
	var sliding *slidingState[K, A]
	if overlap && !w.Updates {
		sliding = newSlidingState(k, kind)
	}
	return k.Run(func(t *plan.Task, out *flow.Out[Windowed[K, A]]) func(*flow.Group) error {
		f := &fixed[K, A]{results: results[K, A]{out, n.Timed}, merge: aggregate.Merge, entries: newGrid(w.Slide, w.Offset), length: int64(w.Size)}
		add, closeUpTo, until := f.add, f.close, t.Batch.MarksOf(n).Close
		if sliding != nil {
			f.entries, f.length, closeUpTo = panes, panes.width, sliding.open(f, w).close
		} else if overlap {
			add = f.spreading(panes)
		}
		return func(g *flow.Group) error {
			f.open = open.In(g)
			err := input.Each(g, add)
			closeUpTo(g, until)
			if w.Updates {
				f.emitChanges()
			}
			return err
		}
	})
}

func (f *fixed[K, A]) add(v flow.Vector[flow.Pair[paneKey[K], A]]) error {
	for i, id := range state.EditAll(f.open, v.Rows) {
		if row := &v.Rows[i]; id < 0 {
			*f.open.Value(-id) = row.Value
			f.open.Schedule(-id, f.entries.start(row.Key.Pane)+f.length)
		} else {
			value := f.open.Value(id)
			*value = f.merge(*value, row.Value)
		}
	}
	return nil
}

// spreading returns what adds each pane to every window that it is in. That costs no more than the
// updates that it causes.
func (f *fixed[K, A]) spreading(panes grid) flow.Push[flow.Pair[paneKey[K], A]] {
	windows, own := flow.NewOut(f.add), copier[A]()
	return func(v flow.Vector[flow.Pair[paneKey[K], A]]) error {
		for _, row := range v.Rows {
			pane := panes.start(row.Key.Pane)
			for start := f.entries.floor(pane); start+f.length > pane; start -= f.entries.width {
				row.Key.Pane = f.entries.find(start)
				windows.Rows = append(windows.Rows, row)
				own(&windows.Rows[len(windows.Rows)-1].Value)
			}
			windows.Spill()
		}
		return windows.Flush()
	}
}

func (f *fixed[K, A]) close(_ *flow.Group, until int64) {
	f.open.TakeDue(until, func(windows []flow.Pair[paneKey[K], A], end int64) {
		for i := range windows {
			f.emit(windows[i].Key.Key, end-f.length, end, windows[i].Value, true)
		}
	})
}

func (f *fixed[K, A]) emitChanges() {
	for id := range f.open.Changed() {
		f.open.KeyOf(id, &f.key)
		start := f.entries.start(f.key.Pane)
		f.emit(f.key.Key, start, start+f.length, *f.open.Value(id), false)
	}
}
