package flow

import "github.com/weirstream/weir/internal/plan"

// eachInPlace reads the group's source partitions straight into the operator.
func (in Input[T]) eachInPlace(g *Group, visit Push[T]) error {
	t := g.Task
	counted := func(v Vector[T]) error {
		t.GroupRows[g.index] += int64(len(v.Rows))
		return visit(v)
	}
	// A source that also leads to another input has been read already.
	if waiting := t.Shuffled[plan.Edge{Node: t.Root.ID, Input: in.index}]; waiting != nil {
		blocks := waiting[t.Partition]
		waiting[t.Partition] = nil
		if err := openReader(in.codec, blocks).each(g.ID, counted); err != nil {
			return err
		}
	}
	var own Vector[T]
	timed := t.Root.Inputs[in.index].From.Timed
	return t.Feed(g.ID, in.index, Push[T](func(v Vector[T]) error {
		for from := 0; from < len(v.Rows); from += VectorRows {
			part := v.Slice(from, min(from+VectorRows, len(v.Rows)))
			own.Rows = append(own.Rows[:0], part.Rows...)
			if timed {
				own.Times = append(own.Times[:0], part.Times...)
			}
			for i := range own.Rows {
				in.codec.Detach(&own.Rows[i]) // the operator may change what a row points to
			}
			if err := counted(own); err != nil {
				return err
			}
		}
		return nil
	}))
}

// finishFeeds reads the source partitions that the operator had no use for, since others may have.
func (g *Group) finishFeeds() error {
	for input := range g.readers {
		if err := g.Task.Feed(g.ID, input, nil); err != nil {
			return err
		}
	}
	return nil
}
