package flow

import (
	"sync"

	"github.com/weirstream/weir/internal/codec"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/state"
)

// A Keyed builds an operator that reads shuffled inputs a key group at a time, and may keep state.
// Everything that a group's rows need is then small enough to stay in cache. Declare inputs with
// [Shuffle] and state with [State], set any fields of Node, and end with [Keyed.Run].
type Keyed[U any] struct{ Node *plan.Node }

// NewKeyed starts an operator whose rows are U.
func NewKeyed[U any]() Keyed[U] { return Keyed[U]{NewNode[U]()} }

// A Group is the key group that a task is working on.
type Group struct {
	Task    *plan.Task
	ID      int
	index   int    // in the partition
	warm    uint64 // a bit for each map that is in cache
	state   *state.Group
	readers []any // by input
}

// Rows returns how many shuffled rows the group has in this batch, over all inputs. Rows that are
// read in place count only once they have been read, so 0 is no reason to leave an input unread.
func (g *Group) Rows() int { return int(g.Task.GroupRows[g.index]) }

// An Input is a shuffled input of a Keyed.
type Input[T any] struct {
	index int
	codec *codec.Codec[T]
	spare *sync.Pool // of *dealt[T]
}

func nextInput[T any](n *plan.Node) Input[T] {
	return Input[T]{len(n.Inputs), plan.Must(codec.For[T]()), new(sync.Pool)}
}

// Shuffle adds an input that router deals to key groups. Rows from one partition keep their order.
func Shuffle[T, U any](k Keyed[U], in Of[T], router Router[T]) Input[T] {
	n, input := k.Node, nextInput[T](k.Node)
	n.AddInput(in.node, func(t *plan.Task) any { return input.openWriter(t, n.ID, router, in.node.Timed) })
	return input
}

// ShuffleByKey adds an input of pairs, routed by their keys, with the hash or what [PartitionBy] sets.
func ShuffleByKey[K comparable, V, U any](k Keyed[U], in Of[Pair[K, V]]) Input[Pair[K, V]] {
	return Shuffle(k, in, routeByKey[K, V](k.Node))
}

// Each decodes the group's rows of this input, in the order of the partitions that sent them. The
// rows are the caller's own, but the slices are reused.
func (in Input[T]) Each(g *Group, visit Push[T]) error {
	r, ok := g.readers[in.index].(*reader[T])
	if !ok {
		r = openReader(in.codec, g.Task.Fetched[in.index])
		g.readers[in.index] = r
	}
	if err := r.each(g.ID, visit); err != nil || len(g.Task.Feeds) == 0 {
		return err
	}
	return in.eachInPlace(g, visit)
}

// A Store is a map that each key group of a Keyed keeps between batches.
type Store[K comparable, V any] struct{ def *state.Def[K, V] }

// State adds a map to the operator's state. All maps of an operator give the same kind; see
// [state.Layout].
func State[K comparable, V, U any](k Keyed[U], kind string) Store[K, V] {
	if k.Node.State == nil {
		k.Node.State = &state.Layout{Kind: kind}
	}
	return Store[K, V]{plan.Must(state.Declare[K, V](k.Node.State))}
}

// In returns the map of a group, brought into cache if the group has many rows.
func (s Store[K, V]) In(g *Group) *state.Map[K, V] {
	m := s.def.In(g.Task.Session, g.state)
	if bit := uint64(1) << s.def.Index(); g.warm&bit == 0 {
		g.warm |= bit
		m.Table().Warm(g.Rows())
		m.ReserveLikeNeighbour(g.Rows())
	}
	return m
}

// Run completes the operator. open is called once in each task. What it returns is called for every
// key group of the task, whether or not it has rows, so it should be quick to find nothing to do.
func (k Keyed[U]) Run(open func(t *plan.Task, out *Out[U]) func(*Group) error) Of[U] {
	n := k.Node
	n.Static = n.Static && n.State == nil
	n.Run = func(t *plan.Task) error {
		out := NewOut(Downstream[U](t, n))
		process := open(t, out)
		if !t.Batch.Fires(n.Every) { // the task is here only to save state from earlier batches
			process = func(*Group) error { return nil }
		}
		g := &Group{Task: t, readers: make([]any, len(n.Inputs))}
		for i, id := range t.Batch.Layouts[n.ID].Partitions[t.Partition] {
			g.ID, g.index, g.warm = id, i, 0
			if n.State != nil {
				g.state = t.Groups[i]
			}
			if err := g.run(process); err != nil {
				return err
			}
			if err := out.Err(); err != nil {
				return err
			}
		}
		return out.Flush()
	}
	return Handle[U](n)
}

func (g *Group) run(process func(*Group) error) error {
	if err := process(g); err != nil {
		return err
	}
	if err := g.finishFeeds(); err != nil || g.state == nil {
		return err
	}
	return g.Task.Session.Seal(g.state)
}

// Exchange moves rows to the key groups that router names, and does no more. With groups above 0
// each group is a partition.
func Exchange[T any](in Of[T], groups int, router Router[T]) Of[T] {
	k := NewKeyed[T]()
	k.Node.Groups = groups
	return passOn(k, in, groups, Shuffle(k, in, router))
}

// Gather moves all rows to one partition, which exists even if there are none.
func Gather[T any](in Of[T]) Of[T] { return Exchange(in, 1, Evenly[T]()) }
