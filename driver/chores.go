package driver

import (
	"context"
	"errors"
	"time"

	"github.com/weirstream/weir/internal/journal"
)

func (d *Driver) repeat(period time.Duration, chore func()) {
	for ticks := time.Tick(period); ; chore() {
		select {
		case <-d.ctx.Done():
			return
		case <-ticks:
		}
	}
}

// lasting is the context of writes to the log. Cancelling one would end the log, which is closed in
// good order even after a failure.
func (d *Driver) lasting() context.Context { return context.WithoutCancel(d.ctx) }

// warnOrYield reports the failure of a chore, which ends the job only if another run has taken over.
func (d *Driver) warnOrYield(message string, err error) {
	if errors.Is(err, journal.ErrFenced) {
		d.fail(err)
	} else if err != nil {
		d.log.Warn(message, "error", err)
	}
}
