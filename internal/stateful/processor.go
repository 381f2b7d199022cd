package stateful

import (
	"reflect"

	"github.com/weirstream/weir/internal/flow"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/table"
)

// A processor is one task of a process.
type processor[K comparable, V, S, U any] struct {
	*process[K, V, S, U]
	task        *plan.Task
	clock       clock
	call        Call[K, S, U]
	rowGuard    flow.Guard[flow.Pair[K, V]]
	timerGuard  flow.Guard[timerKey[K]]
	copyState   func(*S)
	copyRow     func(*U) // nil unless emitted rows could share memory with state
	sorter      sorter[flow.Pair[K, V]]
	snapshotOut *flow.Out[flow.Pair[K, S]]
	initialOf   func(*flow.Group) []flow.Pair[K, S]

	// These belong to the current group.
	state    *state.Map[K, S]
	alarms   [domains]*state.Map[timerKey[K], int64]
	vacant   []bool // by entry: it was added for a row, but holds no state
	ringing  []timerKey[K]
	rowsOver bool // the input has ended for good, and its last row has been seen
}

func (p *process[K, V, S, U]) open(t *plan.Task, out *flow.Out[U]) *processor[K, V, S, U] {
	r := &processor[K, V, S, U]{
		process: p, task: t, clock: clockOf(t, p.node, p.hasTimes), copyState: copier[S](),
		call:     Call[K, S, U]{out: out, now: t.Batch.Time, hasTimes: p.hasTimes, onTimers: p.OnTimer != nil},
		rowGuard: flow.NewGuard[flow.Pair[K, V]](t, p.node), timerGuard: flow.NewGuard[timerKey[K]](t, p.node),
		sorter: sorter[flow.Pair[K, V]]{waitingRoom: p.room}, snapshotOut: p.openSnapshots(t), initialOf: p.initial.Open(t),
	}
	if mutable(reflect.TypeFor[S]()) {
		r.copyRow = copier[U]()
	}
	return r
}

func (p *processor[K, V, S, U]) run(g *flow.Group) (err error) {
	p.state, p.rowsOver = p.values.In(g), false
	for domain := range p.alarms {
		p.alarms[domain] = p.timers[domain].In(g)
	}
	p.seed(g)
	if p.Ordered {
		err = p.rowsInOrder(g)
	} else {
		err = p.input.Each(g, p.rowsAsTheyCome)
	}
	p.rowsOver = p.clock.Close == plan.EndOfTime
	if err == nil {
		err = p.advance(EventTime, p.clock.Close)
	}
	if err == nil {
		err = p.advance(BatchTime, p.call.now)
	}
	p.snapshot()
	return err
}

func (p *processor[K, V, S, U]) rowsAsTheyCome(v flow.Vector[flow.Pair[K, V]]) (err error) {
	ids := state.EditAll(p.state, v.Rows)
	for i, id := range ids {
		fresh := id < 0
		id = max(id, -id)
		for int(id) >= len(p.vacant) {
			p.vacant = append(p.vacant, false)
		}
		exists, err := p.row(id, !fresh && !p.vacant[id], &v.Rows[i], p.clock.at(v.Times, i))
		p.vacant[id] = !exists
		if err != nil {
			return err
		}
	}
	for _, id := range ids {
		if id = max(id, -id); p.vacant[id] {
			p.vacant[id] = false
			p.state.DeleteEntry(id)
		}
	}
	return p.call.out.Err()
}

func (p *processor[K, V, S, U]) rowsInOrder(g *flow.Group) error {
	rows, err := p.sorter.release(g, p.clock.Close)
	for i := 0; i < len(rows) && err == nil; i++ {
		row := &rows[i]
		if err = p.advance(EventTime, row.Time); err == nil {
			err = p.withEntry(row.Value.Key, func(id table.ID, exists bool) (bool, error) {
				return p.row(id, exists, &row.Value, row.Time)
			})
		}
	}
	return err
}

// withEntry lends use the entry of a key, and deletes it if use reports that it holds no state.
func (p *processor[K, V, S, U]) withEntry(key K, use func(id table.ID, exists bool) (bool, error)) error {
	id, fresh := p.state.EditEntry(key)
	exists, err := use(id, !fresh)
	if !exists {
		p.state.DeleteEntry(id)
	}
	return err
}

// row makes the call for a row, and reports whether the entry holds state afterwards.
func (p *processor[K, V, S, U]) row(id table.ID, exists bool, row *flow.Pair[K, V], at int64) (bool, error) {
	c, emitted := p.begin(id, exists, row.Key, at)
	ok, err := p.rowGuard.Try(row, func() error { return c.outcome(p.OnRow(c, row.Value)) })
	return p.end(id, exists, emitted, ok), err
}

func (c *Call[K, S, U]) outcome(err error) error {
	if err != nil {
		return err
	}
	return c.err
}

// begin prepares a call, and returns with it how many rows the output holds.
func (p *processor[K, V, S, U]) begin(id table.ID, exists bool, key K, at int64) (*Call[K, S, U], int) {
	c := &p.call
	c.cell, c.key, c.time, c.changes, c.err = Cell[S]{value: *p.state.Value(id), exists: exists}, key, at, c.changes[:0], nil
	c.after = [domains]int64{plan.BeginningOfTime, plan.BeginningOfTime}
	if p.rowGuard.Catches() {
		p.copyState(&c.cell.value)
	}
	return c, len(c.out.Rows)
}

// end gives effect to a call if it succeeded, and reports whether the entry holds state.
func (p *processor[K, V, S, U]) end(id table.ID, existed bool, emitted int, ok bool) bool {
	c, out := &p.call, p.call.out
	if !ok {
		out.Rows = out.Rows[:emitted]
		return existed
	}
	*p.state.Value(id) = c.cell.value
	p.renew(id, c.time)
	for _, change := range c.changes {
		p.changeTimer(change)
	}
	for i := emitted; i < len(out.Rows); i++ {
		if p.copyRow != nil {
			p.copyRow(&out.Rows[i])
		}
		if p.node.Timed {
			out.Times = append(out.Times, c.time)
		}
	}
	out.Spill()
	return c.cell.exists
}

// renew starts an entry's TTL again.
func (p *processor[K, V, S, U]) renew(id table.ID, eventTime int64) {
	switch {
	case p.TTL == Forever:
		p.state.Schedule(id, state.Never)
	case p.Ordered:
		p.state.Schedule(id, eventTime+int64(p.TTL))
	default:
		p.state.Schedule(id, p.call.now+int64(p.TTL))
	}
}
