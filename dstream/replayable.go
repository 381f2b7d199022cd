package dstream

import (
	"context"
	"fmt"
	"io"
	"maps"

	"github.com/weirstream/weir/internal/fault"
	"github.com/weirstream/weir/internal/flow"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/wire"
)

// FromReplayable makes a source whose ranges the driver plans and tasks read.
func FromReplayable[T, P, R any](r Replayable[T, P, R]) Source[T] {
	return Source[T]{func(n *plan.Node) {
		n.Subject = r.Info().Name
		n.Source, n.OnDriver, n.Close, n.Receive = &planner[T, P, R]{Replayable: r}, r.Info().OnDriver, closerOf(r), nil
		n.Run = func(t *plan.Task) error {
			out := openRows[T](t, t.Root)
			return eachRange(t, func(part R) error { return r.Read(t.Context, part, out) })
		}
	}}
}

func closerOf(connector any) func() error {
	if c, ok := connector.(io.Closer); ok {
		return c.Close
	}
	return nil
}

// eachRange reads the task's splits in turn.
func eachRange[R any](t *plan.Task, read func(R) error) error {
	for _, t.Split = range t.Splits {
		part, err := wire.Decode[R](t.Split.Range)
		if err != nil {
			return fault.Permanent(fmt.Errorf("the range planned for %s is not one of this source: %w", t.Split.Partition, err))
		}
		if err := read(part); err != nil {
			return err
		}
	}
	return nil
}

type sourceRows[T any] struct {
	task *plan.Task
	node *plan.Node
	next flow.Push[T]
}

func openRows[T any](t *plan.Task, n *plan.Node) sourceRows[T] {
	return sourceRows[T]{t, n, flow.Downstream[T](t, n)}
}

func (r sourceRows[T]) Emit(rows []T) error { return flow.PushAll(r.next, flow.Vector[T]{Rows: rows}) }

func (r sourceRows[T]) Reject(letter DeadLetter) error {
	return r.task.Reject(r.node, plan.Letter(letter))
}

// planner is the driver's half of a Replayable, with positions and ranges encoded.
type planner[T, P, R any] struct {
	Replayable[T, P, R]
	at Positions[P]
}

// Keyed reports [SourceInfo.Keyed].
func (p *planner[T, P, R]) Keyed() bool { return p.Info().Keyed }

// Resume sets the positions.
func (p *planner[T, P, R]) Resume(positions map[string][]byte) (err error) {
	p.at = Positions[P]{}
	p.at.current, err = decodePositions[P](positions)
	return err
}

// Next plans a batch, and returns the positions that moved; nil stands for a deleted one.
func (p *planner[T, P, R]) Next(ctx context.Context, limits Limits) (_ Offer[[]byte], moved map[string][]byte, err error) {
	defer func() { p.at.settle(err == nil) }()
	offer, err := p.Plan(ctx, &p.at, limits)
	if err != nil {
		return Offer[[]byte]{}, nil, err
	}
	encoded := Offer[[]byte]{Splits: make([]Split[[]byte], len(offer.Splits)), Lag: maps.Clone(offer.Lag), Ended: offer.Ended}
	for i, split := range offer.Splits {
		encoded.Splits[i] = Split[[]byte]{Partition: split.Partition, Bytes: split.Bytes}
		if encoded.Splits[i].Range, err = wire.Marshal(split.Range); err != nil {
			return encoded, nil, fault.Permanent(err)
		}
	}
	moved, err = p.at.changes()
	return encoded, moved, fault.Permanent(err)
}

// Confirm tells a Committer of committed positions.
func (p *planner[T, P, R]) Confirm(ctx context.Context, moved map[string][]byte) error {
	committer, ok := p.Replayable.(Committer[P])
	if !ok {
		return nil
	}
	positions, err := decodePositions[P](moved)
	if err != nil {
		return err
	}
	return committer.Committed(ctx, positions)
}

func decodePositions[P any](encoded map[string][]byte) (map[string]P, error) {
	positions := make(map[string]P, len(encoded))
	for partition, data := range encoded {
		if data == nil {
			continue
		}
		position, err := wire.Decode[P](data)
		if err != nil {
			return nil, fmt.Errorf("the stored position in %s is not one of this source: %w", partition, err)
		}
		positions[partition] = position
	}
	return positions, nil
}
