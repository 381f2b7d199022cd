package stateful

import (
	"time"

	"github.com/weirstream/weir/internal/flow"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/table"
)

// JoinLatest joins each row with the last update of its key: as of the row's event time if both inputs
// have event times, and else as of its batch.
func JoinLatest[K comparable, V, W, U any](rows flow.Of[flow.Pair[K, V]], updates flow.Of[flow.Pair[K, W]], ttl time.Duration, combine Combiner[V, W, U]) flow.Of[flow.Pair[K, U]] {
	checkTTL(ttl)
	k, kind := flow.NewKeyed[flow.Pair[K, U]](), "latest values"
	rows.Head()
	updates.Head()
	eventTime := rows.Node().Timed && updates.Node().Timed
	k.Node.Timed = rows.Node().Timed
	if eventTime {
		rows, kind = onTime(rows, k.Node), "latest values in event time"
	}
	shared := latestJoin[K, V, W, U]{ttl: ttl, combine: combine, timed: k.Node.Timed}
	shared.rows.input, shared.updates.input = flow.ShuffleByKey(k, rows), flow.ShuffleByKey(k, updates)
	values := flow.State[K, stamped[W]](k, kind)
	if eventTime {
		shared.rows.waitingRoom, shared.updates.waitingRoom = newWaitingRoom(k, shared.rows.input, kind), newWaitingRoom(k, shared.updates.input, kind)
	}
	return k.Run(func(t *plan.Task, out *flow.Out[flow.Pair[K, U]]) func(*flow.Group) error {
		j, run := shared, (*latestJoin[K, V, W, U]).asTheyCome
		j.out, j.clock = out, clockOf(t, k.Node, eventTime)
		if eventTime {
			run = (*latestJoin[K, V, W, U]).inOrder
		}
		return func(g *flow.Group) error {
			j.values = values.In(g)
			err := run(&j, g)
			j.values.Expire(j.clock.Close)
			return err
		}
	})
}

// latestJoin is one task of JoinLatest.
type latestJoin[K comparable, V, W, U any] struct {
	ttl     time.Duration
	combine Combiner[V, W, U]
	timed   bool
	rows    sorter[flow.Pair[K, V]]
	updates sorter[flow.Pair[K, W]]
	out     *flow.Out[flow.Pair[K, U]]
	clock   clock
	values  *state.Map[K, stamped[W]]
	keys    []K
}

func (j *latestJoin[K, V, W, U]) asTheyCome(g *flow.Group) error {
	err := j.updates.input.Each(g, func(v flow.Vector[flow.Pair[K, W]]) error {
		for i, id := range state.EditAll(j.values, v.Rows) {
			j.update(max(id, -id), id < 0, stamped[W]{v.Rows[i].Value, j.clock.Close})
		}
		return nil
	})
	if err != nil {
		return err
	}
	return j.rows.input.Each(g, func(v flow.Vector[flow.Pair[K, V]]) error {
		j.keys = j.keys[:0]
		for i := range v.Rows {
			j.keys = append(j.keys, v.Rows[i].Key)
		}
		for i, id := range j.values.FindKeys(j.keys) {
			if j.timed {
				j.out.Times = append(j.out.Times, v.Times[i])
			}
			j.emit(&v.Rows[i], id, j.clock.Close)
		}
		return j.out.Err()
	})
}

// inOrder merges the inputs by time. A row waits until no update of its own time can come.
func (j *latestJoin[K, V, W, U]) inOrder(g *flow.Group) error {
	until := max(j.clock.Close, plan.BeginningOfTime+1) - 1
	updates, err := j.updates.release(g, until)
	if err != nil {
		return err
	}
	applyUpTo := func(at int64) {
		for ; len(updates) > 0 && updates[0].Time <= at; updates = updates[1:] {
			id, fresh := j.values.EditEntry(updates[0].Value.Key)
			j.update(id, fresh, stamped[W]{updates[0].Value.Value, updates[0].Time})
		}
	}
	rows, err := j.rows.release(g, until)
	for i := range rows {
		row := &rows[i]
		applyUpTo(row.Time)
		j.out.Times = append(j.out.Times, row.Time)
		j.emit(&row.Value, j.values.Find(row.Value.Key), row.Time)
	}
	applyUpTo(until)
	return err
}

// update stores a value, however late, unless its key has a newer one.
func (j *latestJoin[K, V, W, U]) update(id table.ID, fresh bool, value stamped[W]) {
	if known := j.values.Value(id); fresh || known.Time <= value.Time {
		expiry := int64(state.Never)
		*known = value
		if j.ttl != Forever {
			expiry = value.Time + int64(j.ttl) + 1
		}
		j.values.Schedule(id, expiry)
	}
}

func (j *latestJoin[K, V, W, U]) emit(row *flow.Pair[K, V], id table.ID, at int64) {
	var value *W
	if id != table.Missing && j.values.TimerOf(id) > at {
		value = &j.values.Value(id).Value
	}
	j.out.Add(flow.Pair[K, U]{Key: row.Key, Value: j.combine(&row.Value, value)})
}
