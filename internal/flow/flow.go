// Package flow puts the types back on package plan. It is the kit that operators are made from.
//
// Inside a task, rows are pushed from the root through the fused narrow operators in typed vectors,
// and become Arrow only where they leave: at a shuffle or in state.
package flow

import (
	"reflect"

	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/table"
)

// VectorRows is about how many rows are pushed at a time: enough to spread the cost of a call and
// overlap cache misses, few enough to stay in cache.
const VectorRows = 1024

// A Pair is a row with a key.
type Pair[K, V any] = table.Pair[K, V]

// A Vector is some rows of a partition. Whoever is given one must not change it, and must not keep
// the slices, though it may keep the rows.
type Vector[T any] struct {
	Rows []T
	// Times is nil, or has the event time of each row in Unix nanoseconds.
	Times []int64
}

// Slice returns rows from..to.
func (v Vector[T]) Slice(from, to int) Vector[T] {
	if v.Times == nil {
		return Vector[T]{Rows: v.Rows[from:to]}
	}
	return Vector[T]{v.Rows[from:to], v.Times[from:to]}
}

// A Push takes a vector. After an error the task is over, and the error must be returned as it is.
type Push[T any] func(Vector[T]) error

// Of is a typed handle on a node. RDD and DStream have its layout, and convert to it.
type Of[T any] struct {
	node *plan.Node
	// head is the node that takes the handle's name and options. For an operator that is made of
	// several nodes it is the one that matters, such as the one with state.
	head *plan.Node
}

// Handle returns a handle on a node whose rows are T.
func Handle[T any](n *plan.Node) Of[T] { return Of[T]{n, n} }

// Node returns the node that produces the rows.
func (s Of[T]) Node() *plan.Node { return s.node }

// Head returns the node that takes the handle's name and options.
func (s Of[T]) Head() *plan.Node {
	if s.head == nil {
		plan.Refuse("the stream is a zero value; make streams with dstream.Read")
	}
	return s.head
}

// HeadedBy returns s with its name and options going to head.
func (s Of[T]) HeadedBy(head *plan.Node) Of[T] { return Of[T]{s.node, head} }

// NewNode returns a node whose rows are T.
func NewNode[T any]() *plan.Node { return plan.NewNode(reflect.TypeFor[T]().String()) }

// Downstream opens the consumers of n in a task, and returns what pushes to all of them. Rows are
// dropped in a batch that is between n's slides.
func Downstream[T any](t *plan.Task, n *plan.Node) Push[T] {
	var nodes []*plan.Node
	var pushes []Push[T]
	for _, edge := range n.Consumers {
		if consumer := t.Graph.Nodes[edge.Node]; t.Batch.Fires(n.Slide) && t.Batch.Fires(consumer.Every) {
			nodes, pushes = append(nodes, consumer), append(pushes, t.Inlet(edge).(Push[T]))
		}
	}
	work, done := t.WorkOf(n), t.Context.Done()
	return func(v Vector[T]) error {
		if len(v.Rows) == 0 {
			return nil
		}
		t.Yield()
		select {
		case <-done:
			return t.Context.Err()
		default:
		}
		work.Rows += int64(len(v.Rows))
		for i, push := range pushes {
			outer := t.Enter(nodes[i])
			if err := push(v); err != nil {
				return t.Blame(nodes[i], err)
			}
			t.Enter(outer)
		}
		return nil
	}
}

// Narrow adds an operator that is fused with its input. open is called once in each task, with what
// takes the operator's output. The operator's rows have no event times unless it sets Timed on its node.
func Narrow[T, U any](in Of[T], open func(t *plan.Task, n *plan.Node, next Push[U]) Push[T]) Of[U] {
	n := NewNode[U]()
	n.AddInput(in.node, func(t *plan.Task) any { return open(t, n, Downstream[U](t, n)) })
	return Handle[U](n)
}

// Terminal adds an output that is fused with its input.
func Terminal[T any](in Of[T], open func(t *plan.Task, n *plan.Node) Push[T]) *plan.Node {
	n := NewNode[T]()
	n.AddInput(in.node, func(t *plan.Task) any {
		push, work := sampling(t, n, open(t, n)), t.WorkOf(n)
		return Push[T](func(v Vector[T]) error {
			work.Rows += int64(len(v.Rows))
			return push(v)
		})
	})
	plan.AddOutput(n)
	return n
}

// Union adds a node with the partitions of all its inputs.
func Union[T any](inputs ...Of[T]) Of[T] {
	if len(inputs) == 0 {
		plan.Refuse("it has no inputs")
	}
	n := NewNode[T]()
	n.Timed = true
	for _, in := range inputs {
		n.AddInput(in.node, func(t *plan.Task) any {
			next := Downstream[T](t, n)
			if n.Timed {
				return next
			}
			return Push[T](func(v Vector[T]) error { return next(Vector[T]{Rows: v.Rows}) })
		})
		n.Timed = n.Timed && in.node.Timed
	}
	return Handle[T](n)
}

// An Out gathers an operator's rows into vectors. Once pushing has failed it drops rows, and Flush
// returns the error.
type Out[T any] struct {
	Vector[T] // rows may also be appended directly; then call Spill
	next      Push[T]
	err       error
}

// NewOut returns an Out that pushes to next.
func NewOut[T any](next Push[T]) *Out[T] { return &Out[T]{next: next} }

// Add adds a row.
func (o *Out[T]) Add(row T) {
	o.Rows = append(o.Rows, row)
	o.Spill()
}

// AddAt adds a row with an event time. An operator uses either this or Add.
func (o *Out[T]) AddAt(row T, time int64) {
	o.Times = append(o.Times, time)
	o.Add(row)
}

// Spill pushes the rows if they fill a vector.
func (o *Out[T]) Spill() {
	if len(o.Rows) >= VectorRows {
		o.push()
	}
}

// Err returns the error of an earlier push.
func (o *Out[T]) Err() error { return o.err }

// Flush pushes what is left.
func (o *Out[T]) Flush() error {
	o.push()
	return o.err
}

func (o *Out[T]) push() {
	if o.err == nil {
		o.err = PushAll(o.next, o.Vector)
	}
	o.Rows, o.Times = o.Rows[:0], o.Times[:0]
}

// PushAll pushes any number of rows, in vectors of about the right size.
func PushAll[T any](next Push[T], v Vector[T]) error {
	for len(v.Rows) > 2*VectorRows {
		if err := next(v.Slice(0, VectorRows)); err != nil {
			return err
		}
		v = v.Slice(VectorRows, len(v.Rows))
	}
	return next(v)
}
