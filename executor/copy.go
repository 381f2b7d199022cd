package executor

import (
	"context"
	"errors"
	"time"

	"github.com/weirstream/weir/internal/blob"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/state"
)

const (
	// A copy is ready once a round of catching up takes less than caughtUp, or after maxRounds.
	caughtUp  = 20 * time.Millisecond
	maxRounds = 4
)

// copyAhead restores key groups that are about to move here, and keeps them for as long as the call lasts.
func (e *Executor) copyAhead(ctx context.Context, c Copy, ready func(struct{}) error) error {
	groups, err := e.restoreWhileRunning(ctx, c)
	if err != nil {
		return err
	}
	defer e.state.keepCopies(c.Node, groups)()
	if err := ready(struct{}{}); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

// restoreWhileRunning restores groups, and then replays what was committed meanwhile, so that little is
// left for the batch in which they move.
func (e *Executor) restoreWhileRunning(ctx context.Context, c Copy) (groups []*state.Group, _ error) {
	layout := e.Graph.Nodes[c.Node].State
	for round := 1; ; round++ {
		start := time.Now()
		history, err := GetCommitted.Do(ctx, e.Driver, c.Node)
		if err != nil {
			return nil, err
		}
		err = plan.Protect(func() (err error) { // restoring calls the user's marshalers
			if groups != nil {
				return layout.CatchUp(ctx, e.Store, &history, groups)
			}
			groups, err = layout.Restore(ctx, e.Store, &history, c.Groups)
			return err
		})
		switch {
		case errors.Is(err, blob.ErrCorrupt) && round < maxRounds: // a layer may have become obsolete, and been removed
			groups = nil
		case err != nil || round == maxRounds || time.Since(start) < caughtUp:
			return groups, err
		}
	}
}

// keepCopies offers groups to the task that first needs them, until drop is called.
func (s *stateStore) keepCopies(node int, groups []*state.Group) (drop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.copies == nil {
		s.copies = map[groupKey]*state.Group{}
	}
	for _, g := range groups {
		s.copies[groupKey{node, g.ID}] = g
	}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, g := range groups {
			if key := (groupKey{node, g.ID}); s.copies[key] == g {
				delete(s.copies, key)
			}
		}
	}
}

// takeCopy returns a group that was copied ahead, or nil.
func (s *stateStore) takeCopy(node, group int) *state.Group {
	s.mu.Lock()
	defer s.mu.Unlock()
	g := s.copies[groupKey{node, group}]
	delete(s.copies, groupKey{node, group})
	return g
}
