// Package election lets the instances of a job agree on which of them drives, through the store that
// holds their checkpoint.
//
// The holder keeps creating the next numbered term. A rival that sees the same term for long enough
// creates the next itself, and exclusive creation lets only one win. So instances that cannot reach
// each other still agree, and no clocks are compared. A term only stops drivers from taking turns
// for ever; what makes two at once safe is the checkpoint's epochs. The checkpoint's own lease, which
// every driver keeps, cannot serve here: it shows that a driver is alive, but picks no successor.
package election

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/weirstream/weir/internal/store"
)

const (
	folder   = "terms"
	termName = folder + "/%020d"
)

// ErrTaken says that another instance has begun a later term.
var ErrTaken = errors.New("another instance drives the job")

// A Term is one period of a lease. Before the first, it is zero.
type Term struct {
	Number uint64
	Holder string // empty if the lease is free
}

// Read returns the latest term.
func Read(ctx context.Context, s store.Store) (t Term, err error) {
	for {
		files, err := s.List(ctx, folder)
		if len(files) == 0 || err != nil {
			return t, err
		}
		name := files[len(files)-1].Name
		if _, err := fmt.Sscanf(name, termName, &t.Number); err != nil {
			return t, fmt.Errorf("%s is not weir's; remove it from the checkpoint", name)
		}
		holder, err := store.Get(ctx, s, name)
		t.Holder = string(holder)
		if !errors.Is(err, fs.ErrNotExist) { // else a later term has replaced it
			return t, err
		}
	}
}

// Next begins the term after t, or fails with [ErrTaken]. It serves to take, renew and, with no
// holder, release the lease.
func (t Term) Next(ctx context.Context, s store.Store, holder string) (Term, error) {
	next := Term{t.Number + 1, holder}
	name := fmt.Sprintf(termName, next.Number)
	if err := store.Put(ctx, s, name, []byte(holder)); errors.Is(err, fs.ErrExist) {
		return t, ErrTaken
	} else if err != nil {
		return t, err
	}
	files, err := s.List(ctx, folder)
	if err != nil {
		return t, err
	}
	// The name was free again if later terms had already removed it.
	if len(files) == 0 || files[len(files)-1].Name != name {
		return t, ErrTaken
	}
	for _, file := range files[:len(files)-1] {
		_ = s.Delete(ctx, file.Name) // the next term tries again
	}
	return next, nil
}
