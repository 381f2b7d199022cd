package checkpoint

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"math"

	"github.com/weirstream/weir/internal/fault"
	"github.com/weirstream/weir/internal/journal"
	"github.com/weirstream/weir/internal/store"
)

// Version is the version of the checkpoint format.
const Version = 1

// The files of a checkpoint. docs/architecture.md describes them.
const (
	formatFile   = "format"
	formatText   = "weir checkpoint %d %s\n" // the version, and the store's id
	logDir       = "log"
	dataDir      = "data"
	dataName     = dataDir + "/%d-%d-%s" // the writer's epoch, the batch, and the rest
	pointsDir    = "points"
	receiversDir = "receivers"
	damagedDir   = "damaged"
	leaseFile    = "driver"
)

// TaskFile names the n-th file of an attempt.
func TaskFile(epoch, batch, attempt uint64, n int) string {
	return fmt.Sprintf(dataName, epoch, batch, fmt.Sprintf("%d.%d", attempt, n))
}

// TableFile names the n-th version of a table that a driver loaded. It belongs to no batch, so only
// that driver or a later one removes it.
func TableFile(epoch uint64, table, n int) string {
	return fmt.Sprintf(dataName, epoch, uint64(math.MaxUint64), fmt.Sprintf("table%d.%d", table, n))
}

// ReceiverLog names the folder of a source's log.
func ReceiverLog(source int) string { return fmt.Sprintf("%s/%d", receiversDir, source) }

// StoreID returns the random id of the place that holds a checkpoint, by which a process can tell
// whether it sees the same place as the driver. The error wraps fs.ErrNotExist if there is none.
func StoreID(ctx context.Context, s store.Store) (id string, err error) {
	text, err := store.Get(ctx, s, formatFile)
	if err != nil {
		return "", err
	}
	var version int
	if _, err := fmt.Sscanf(string(text), formatText, &version, &id); err != nil {
		if _, err := s.Size(ctx, journal.FirstClaim(logDir)); err == nil {
			return "", fault.Permanent(fmt.Errorf("%w: the file %q cannot be read", journal.ErrCorrupt, formatFile))
		}
		return "", fault.Permanent(fmt.Errorf("its file %q is not weir's; give --checkpoint a folder of its own", formatFile))
	}
	if version != Version {
		return "", fault.Permanent(fmt.Errorf("it has format %d, and this build of weir reads format %d; upgrade weir", version, Version))
	}
	return id, nil
}

func format(ctx context.Context, s store.Store) (string, error) {
	id, err := StoreID(ctx, s)
	if !errors.Is(err, fs.ErrNotExist) {
		return id, err
	}
	err = store.Put(ctx, s, formatFile, fmt.Appendf(nil, formatText, Version, rand.Text()))
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	return StoreID(ctx, s)
}
