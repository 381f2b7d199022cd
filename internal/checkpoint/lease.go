package checkpoint

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"time"

	"github.com/weirstream/weir/internal/pause"
	"github.com/weirstream/weir/internal/store"
)

// A Lease is a driver's sign of life, for processes on other hosts. It is a courtesy: epochs are
// what make two drivers safe.
type Lease struct {
	Host string `json:"host"`
	Lock string `json:"lock"` // the file that the driver keeps locked on its host
	PID  int    `json:"pid"`
	// Submission and Moves tell apart the drivers of a detached app.
	Submission string    `json:"submission,omitempty"`
	Moves      int       `json:"moves,omitempty"`
	Renewed    time.Time `json:"renewed"`
}

const (
	// RenewEvery is how often a driver renews its lease.
	RenewEvery = 2 * time.Second
	// leaseTerm is how long a lease must stay as it is for its driver to count as dead.
	leaseTerm = 5 * time.Second
	// maxSkew is the most by which a clock may be behind for its lease to be watched at all.
	maxSkew = 10 * time.Minute
)

// Renew writes the lease.
func (l Lease) Renew(ctx context.Context, s store.Store) error {
	l.Renewed = time.Now()
	data, err := json.Marshal(l)
	if err != nil {
		return err
	}
	return s.Overwrite(ctx, leaseFile, data)
}

// Release ends the lease, so that the next driver need not wait.
func Release(ctx context.Context, s store.Store) error { return s.Delete(ctx, leaseFile) }

// Rival returns the lease of a live driver that l's lock does not keep out, or nil. It watches a
// recent lease until that is renewed or its term is over.
func (l Lease) Rival(ctx context.Context, s store.Store) (*Lease, error) {
	first, err := readLease(ctx, s)
	if first == nil || first.Host == l.Host && first.Lock == l.Lock || time.Since(first.Renewed) > maxSkew {
		return nil, err
	}
	return awaitLease(ctx, s, func(later *Lease) bool { return !later.Renewed.Equal(first.Renewed) })
}

// Successor returns the lease of the driver that has fenced l's, or nil if that shows no sign of life.
func (l Lease) Successor(ctx context.Context, s store.Store) (*Lease, error) {
	return awaitLease(ctx, s, func(other *Lease) bool { return other.Host != l.Host || other.PID != l.PID })
}

// awaitLease waits up to one term for a lease that is wanted.
func awaitLease(ctx context.Context, s store.Store, wanted func(*Lease) bool) (*Lease, error) {
	for deadline := time.Now().Add(leaseTerm); time.Now().Before(deadline); {
		if lease, err := readLease(ctx, s); err != nil || lease != nil && wanted(lease) {
			return lease, err
		}
		if !pause.For(ctx, RenewEvery/10) {
			return nil, ctx.Err()
		}
	}
	return nil, nil
}

// readLease returns nil for a lease that is missing or torn.
func readLease(ctx context.Context, s store.Store) (*Lease, error) {
	data, err := store.Get(ctx, s, leaseFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if lease := new(Lease); json.Unmarshal(data, lease) == nil {
		return lease, nil
	}
	return nil, nil
}
