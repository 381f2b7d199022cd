package driver

import (
	"context"
	"slices"

	"github.com/weirstream/weir/executor"
	"github.com/weirstream/weir/scheduler"
)

// A copying is the restoring of key groups on their next owner, while batches go on with the old one.
type copying struct {
	groups  []int
	cancel  context.CancelFunc
	ready   bool
	settled bool // the groups have moved, and the copy waits for the operator's next tasks
}

// readyToMove starts the copies that moves need, and reports whether the moves can be made now. They
// wait for a commit too, since state moves only through the checkpoint.
func (d *Driver) readyToMove(s *shuffle, moves []scheduler.Move) bool {
	s.dropCopies(func(to scheduler.ExecutorID, c *copying) bool {
		i := slices.IndexFunc(moves, func(m scheduler.Move) bool { return m.To == to })
		return i < 0 && !c.settled || i >= 0 && !slices.Equal(moves[i].Groups, c.groups)
	})
	if len(moves) == 0 {
		return false
	}
	if s.node.State != nil && !s.node.OnDriver && len(d.committedHistory(s).Layers) > 0 {
		for _, move := range moves {
			if s.copies[move.To] == nil {
				entry(&s.copies)[move.To] = d.copyAhead(s, move)
			}
		}
	}
	if s.copying() || s.ahead.Load() {
		return false
	}
	for _, c := range s.copies {
		c.settled = true
	}
	return true
}

func (d *Driver) copyAhead(s *shuffle, move scheduler.Move) *copying {
	p := d.roster.peers[move.To]
	ctx, cancel := context.WithCancel(p.ctx)
	c := &copying{groups: move.Groups, cancel: cancel}
	ready := func(struct{}) error {
		d.post(func() {
			c.ready = true
			d.handOverIfIdle()
		})
		return nil
	}
	d.log.Info("copying key groups ahead of a move", "operator", s.node.Label, "groups", len(move.Groups), "to", move.To)
	d.background.Go(func() {
		err := executor.CopyAhead.Do(ctx, p.conn, executor.Copy{Node: s.node.ID, Groups: move.Groups}, ready)
		if err != nil && ctx.Err() == nil {
			d.log.Warn("cannot copy state ahead, so a batch will wait for it", "operator", s.node.Label, "to", move.To, "error", err)
		}
		_ = ready(struct{}{}) // a task restores what it does not find
	})
	return c
}

func (s *shuffle) copying() bool {
	for _, c := range s.copies {
		if !c.ready {
			return true
		}
	}
	return false
}

func (s *shuffle) dropCopies(useless func(to scheduler.ExecutorID, c *copying) bool) {
	for to, c := range s.copies {
		if useless(to, c) {
			c.cancel()
			delete(s.copies, to)
		}
	}
}

// settled reports whether the wanted workers are there and no state is waiting to move.
func (d *Driver) settled() bool {
	for _, s := range d.shuffles {
		d.lay(s)
		if len(d.scheduler.Moves(s.node.ID)) > 0 {
			return false
		}
	}
	return !d.workersAreComing()
}

// movesNeedCommit reports whether the next batch should commit even if commits are spaced out, because
// someone is waiting for state to move.
func (d *Driver) movesNeedCommit() bool {
	return d.scaling.rebalancing || d.roster.count((*peer).isLeaving) > 0
}
