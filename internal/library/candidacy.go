package library

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/weirstream/weir/internal/election"
	"github.com/weirstream/weir/internal/gossip"
	"github.com/weirstream/weir/internal/journal"
	"github.com/weirstream/weir/internal/pause"
	"github.com/weirstream/weir/internal/store"
)

// A driver renews its lease every renewEvery. The lease has run out once it has not changed for leaseTerm.
const renewEvery, leaseTerm = 500 * time.Millisecond, 3 * time.Second

// A candidacy is an instance's claim to drive next.
type candidacy struct {
	store store.Store // of the checkpoint; nil unless the instance may drive
	term  election.Term
	since time.Time // when it first saw term
	// deposed counts the leases that it lost while alive. Each doubles its wait for the next, so that
	// on a slow store the instances do not take turns for ever.
	deposed int
}

func (c *candidacy) withdraw() {
	if c.store != nil {
		_ = c.store.Close() // it wrote only leases, which are whole files
	}
	c.store, c.term = nil, election.Term{}
}

// standFor makes the instance a candidate if it sees its driver's checkpoint, at the driver's location or its own.
func (in *Instance) standFor(o Orders) {
	in.withdraw()
	for _, location := range []string{o.Location, in.job.Settings.Checkpoint} {
		if location != "" && in.store == nil {
			in.store, in.settings.Checkpoint = o.Find(location), location
		}
	}
}

// standAlone makes a candidate of an instance that has met no driver, if its own checkpoint is surely
// the job's. That is so if it joins no one. Where all instances have the same --join, which names
// them all, the first address may begin the checkpoint and the others may go on with it.
func (in *Instance) standAlone() (err error) {
	seeds := gossip.Resolve(in.leaving, in.settings.Join)
	slices.Sort(seeds)
	rank := slices.Index(seeds, in.Addr())
	if rank < 0 && len(in.settings.Join) > 0 {
		return nil
	}
	in.settings.Checkpoint = cmp.Or(in.settings.Checkpoint, filepath.Join("weir-data", in.job.Name))
	if in.store, err = store.Open(in.leaving, in.settings.Checkpoint); err != nil {
		return fmt.Errorf("checkpoint %s: %w", in.settings.Checkpoint, err)
	}
	term, err := election.Read(in.leaving, in.store)
	if err != nil && in.leaving.Err() == nil {
		return fmt.Errorf("checkpoint %s: %w", in.settings.Checkpoint, err)
	}
	if rank > 0 && term.Number == 0 {
		in.withdraw()
	}
	return nil
}

// watchLease notes the latest term. A store that cannot be read shows no sign of a dead driver.
func (in *Instance) watchLease() error {
	if in.store == nil && !in.followed {
		if err := in.standAlone(); err != nil {
			return err
		}
	}
	if in.store == nil {
		return nil
	}
	term, err := election.Read(in.leaving, in.store)
	if err != nil || term != in.term {
		in.since = time.Now()
	}
	if err == nil {
		in.term = term
	}
	return nil
}

// claim takes the lease if it is free or has run out.
func (in *Instance) claim() (bool, error) {
	held := in.term.Holder != ""
	if in.store == nil || held && !in.settings.Takeover && time.Since(in.since) < leaseTerm<<in.deposed || in.leaving.Err() != nil {
		return false, nil
	}
	term, err := in.term.Next(context.WithoutCancel(in.leaving), in.store, in.Addr())
	if errors.Is(err, election.ErrTaken) {
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("checkpoint %s: %w", in.settings.Checkpoint, err)
	}
	in.term, in.settings.Takeover = term, in.settings.Takeover || held // the last driver may only be frozen
	return true, nil
}

// drive runs the job for as long as the instance holds the lease.
func (in *Instance) drive() error {
	stop := in.renew()
	d, err := in.job.Drive(in.leaving, in.launch, in.settings)
	in.settings = resumed(in.settings)
	if err == nil {
		in.job.Notify("this instance drives")
		in.setRole(d.Addr, d.Conn)
		err = d.Wait()
		in.setRole("", nil)
	}
	stop()
	ctx := context.WithoutCancel(in.leaving)
	term, unread := election.Read(ctx, in.store)
	succeeded := err != nil && unread == nil && term.Holder != in.term.Holder
	if succeeded || unread != nil && errors.Is(err, journal.ErrFenced) { // in doubt, the others are not dismissed
		slog.Info("stopped driving", "error", err)
		in.job.Notify("another instance drives now")
		in.deposed = min(in.deposed+1, 6)
		return nil
	}
	// The job has ended by itself, or a run that is no instance has taken the checkpoint.
	if err == nil && in.leaving.Err() == nil || errors.Is(err, journal.ErrFenced) {
		in.dismissOthers()
	}
	_, _ = in.term.Next(ctx, in.store, "") // if this fails, the lease runs out
	in.leave()
	return err
}

// renew keeps the lease until stop is called. If a rival takes it, the rival's epoch stops this driver.
func (in *Instance) renew() (stop func()) {
	renewing, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for pause.For(renewing, renewEvery) {
			// It reads first, since a renewal that reported an error may have been written.
			term, err := election.Read(renewing, in.store)
			if err == nil && term.Holder != in.term.Holder {
				return
			} else if err == nil {
				in.term, _ = term.Next(context.Background(), in.store, term.Holder)
			}
		}
	}()
	return func() {
		cancel()
		<-done
	}
}

func (in *Instance) whyWaiting() string {
	switch {
	case in.store != nil:
		return fmt.Sprintf("the instance at %s drives and cannot be reached; waiting for it", in.term.Holder)
	case in.followed:
		return "the driver is gone, and this instance cannot see its checkpoint; waiting for one that can"
	}
	return fmt.Sprintf("waiting for a driver at %s; start the first instance with --bind and no --join", strings.Join(in.settings.Join, ", "))
}
