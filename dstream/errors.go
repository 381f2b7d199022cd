package dstream

import "github.com/weirstream/weir/internal/fault"

// Permanent marks an error that no retry can cure. From a source, a sink or a Foreach function it stops
// the job, and from a [MapAsync] call it ends the retries, so that the [ErrorPolicy] applies. The
// engine retries other errors with back-off. Permanent returns nil for nil.
func Permanent(err error) error { return fault.Permanent(err) }

// Transient marks an error from an operator's function, a decoder or an encoder as no fault of the row,
// as when a schema registry is down. The row never becomes a dead letter, whatever the [ErrorPolicy]:
// its task is retried a few times, and then the job stops. Transient returns nil for nil.
func Transient(err error) error { return fault.Transient(err) }

// IsTransient reports whether err, or an error that it wraps, was marked by [Transient]. A source asks
// it before it sets a record aside.
func IsTransient(err error) bool { return fault.IsTransient(err) }

// ErrUnreachable, wrapped in an error from [Replayable.Read], says that this machine cannot see the
// input, as with a file on the driver's own disk. The split is then read in the driver's process.
var ErrUnreachable = fault.ErrUnreachable

// A DeadLetter is a record that could not be decoded, processed or delivered. Dead letters are
// committed with their batch and written as JSON Lines to the job's dead-letter folder.
type DeadLetter struct {
	Origin   string `json:"origin"`   // the source, operator or sink; set by the engine
	Position string `json:"position"` // such as "orders.csv:17" or "orders/3@1200"
	Error    string `json:"error"`
	Raw      []byte `json:"raw"`
	// Lost marks a letter that stands for input that was gone before it could be read.
	Lost bool `json:"lost,omitempty"`
}
