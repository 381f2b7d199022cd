package daemon

import (
	"cmp"
	"time"

	"github.com/weirstream/weir/internal/cluster"
)

const (
	recordsFormat = 1
	// keepEnded is how long an ended app is remembered, and so how long a node may be away before its
	// own records could bring one back.
	keepEnded = 7 * 24 * time.Hour
)

type stopLevel int

const (
	keepRunning stopLevel = iota
	stopGracefully
	stopNow
)

// A record is what every daemon knows of a detached app. Copies converge by merge. During a network
// split, two nodes may each own the app for a while; the checkpoint's fencing lets only one commit.
type record struct {
	cluster.Submission
	ID        string
	Submitted time.Time // later than that of any earlier app of this name
	Stop      stopLevel // any daemon may raise it

	Moves     int // raised by a daemon that adopts the app
	Owner     string
	OwnerAddr string

	Revision int // raised by the owner, which alone sets the rest
	Starts   int
	StoreID  string // of the checkpoint, once a driver has opened it and attached
	LastExit string
	Outcome  cluster.State // empty until it ends
	EndedAt  time.Time
}

func (r record) began() bool { return r.StoreID != "" }

func (r record) ended() bool { return r.Outcome != "" }

func (r record) expired() bool { return r.ended() && time.Since(r.EndedAt) > keepEnded }

// end also drops the settings, which may hold the job's own secrets.
func (r *record) end(outcome cluster.State) {
	r.Outcome, r.EndedAt = outcome, time.Now()
	r.Args, r.Env, r.Config = nil, nil, nil
}

// isRunBy reports whether a driver is this app's, and not one that a move has left behind.
func (r record) isRunBy(driver cluster.App) bool {
	return driver.Submission == r.ID && driver.Moves >= r.Moves
}

// supersedes orders two records of one name.
func (r record) supersedes(other record) bool {
	return cmp.Or(
		r.Submitted.Compare(other.Submitted), cmp.Compare(r.ID, other.ID),
		r.Moves-other.Moves, cmp.Compare(r.Owner, other.Owner), r.Revision-other.Revision,
	) > 0
}

// A tenure is one daemon's ownership of one app, from its submission or a move until the next move.
type tenure struct {
	name, id, owner string
	moves           int
}

func (r record) tenure() tenure { return tenure{r.Name, r.ID, r.Owner, r.Moves} }
