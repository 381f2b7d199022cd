package driver

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/weirstream/weir/internal/plan"
)

// A confirmer passes committed positions to a source in the background, merging those that pile up.
type confirmer struct {
	mu      sync.Mutex
	pending map[string][]byte
	busy    bool
}

const confirmTimeout = 10 * time.Second

func (d *Driver) confirm(s *source, moved map[string][]byte) {
	c := &s.confirmer
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pending == nil {
		c.pending = make(map[string][]byte, len(moved))
	}
	maps.Copy(c.pending, moved)
	if c.busy {
		return
	}
	c.busy = true
	d.background.Go(func() {
		for moved := c.take(); moved != nil; moved = c.take() {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(d.ctx), confirmTimeout)
			if err := plan.Protect(func() error { return s.planner.Confirm(ctx, moved) }); err != nil {
				d.log.Warn("cannot tell a source how far the job has got", "source", s.subject, "error", err)
			}
			cancel()
		}
	})
}

func (c *confirmer) take() (moved map[string][]byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	moved, c.pending, c.busy = c.pending, nil, c.pending != nil
	return moved
}
