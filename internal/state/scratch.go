package state

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/gofrs/flock"
)

// A scratch is a database in a temporary folder. It is only a cache of the checkpoint, and is never synced.
//
// It is an interface so that Pebble's types cannot be reached from a [Map]'s: Go would compile their
// generic code again in every job.
type scratch interface {
	// get passes a value to read, which must not keep it.
	get(key []byte, read func([]byte) error) error
	// put deletes the key if value is nil.
	put(key, value []byte) error
	deleteRange(from, to []byte) error
	// close deletes the database.
	close() error
}

type pebbleScratch struct {
	db   *pebble.DB
	dir  string
	lock *flock.Flock
}

const scratchPrefix = "weir-state-"

// openScratch sizes the database's buffers for state that is limited to so many bytes.
func openScratch(limit int64) (scratch, error) {
	removeAbandoned()
	dir, err := os.MkdirTemp("", scratchPrefix)
	if err != nil {
		return nil, err
	}
	s := &pebbleScratch{dir: dir, lock: flock.New(filepath.Join(dir, "owner"))}
	if err = s.lock.Lock(); err == nil {
		s.db, err = pebble.Open(filepath.Join(dir, "db"), pebbleOptions(min(max(limit/32, 4<<20), 64<<20)))
	}
	if err != nil {
		return nil, errors.Join(err, s.remove())
	}
	slog.Info("state has outgrown its memory and continues on disk", "folder", dir, "limit", limit)
	return s, nil
}

func pebbleOptions(memtable int64) *pebble.Options {
	options := &pebble.Options{
		DisableWAL: true, FS: unsyncedFS{vfs.Default}, Logger: quiet{}, FormatMajorVersion: pebble.FormatNewest,
		// Pebble takes its memtables, of which there are up to three, out of the cache. The rest holds indexes.
		MemTableSize: uint64(memtable), CacheSize: 5 * memtable,
		L0CompactionThreshold: 8, L0StopWritesThreshold: 64,
	}
	options.TargetFileSizes[0] = memtable
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10) // which lower levels inherit
	// Pages are large and short-lived, so they are neither compressed nor copied by compactions.
	options.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionNone })
	options.Experimental.ValueSeparationPolicy = func() pebble.ValueSeparationPolicy {
		return pebble.ValueSeparationPolicy{
			Enabled: true, MinimumSize: 1 << 10, MaxBlobReferenceDepth: 100, RewriteMinimumAge: time.Minute, TargetGarbageRatio: 0.5,
		}
	}
	return options
}

func (s *pebbleScratch) get(key []byte, read func([]byte) error) error {
	value, closer, err := s.db.Get(key)
	if err != nil {
		return err
	}
	return errors.Join(read(value), closer.Close())
}

func (s *pebbleScratch) put(key, value []byte) error {
	if value == nil {
		return s.db.Delete(key, pebble.NoSync)
	}
	return s.db.Set(key, value, pebble.NoSync)
}

func (s *pebbleScratch) deleteRange(from, to []byte) error {
	return s.db.DeleteRange(from, to, pebble.NoSync)
}

func (s *pebbleScratch) close() error { return errors.Join(s.db.Close(), s.remove()) }

func (s *pebbleScratch) remove() error { return errors.Join(s.lock.Unlock(), os.RemoveAll(s.dir)) }

// removeAbandoned deletes the databases of processes that were killed. A folder is a live process's
// while that holds its lock, which it takes before it makes the database.
func removeAbandoned() {
	databases, _ := filepath.Glob(filepath.Join(os.TempDir(), scratchPrefix+"*", "db"))
	for _, db := range databases {
		lock := flock.New(filepath.Join(filepath.Dir(db), "owner"))
		if held, _ := lock.TryLock(); held {
			_, _ = lock.Unlock(), os.RemoveAll(filepath.Dir(db)) // or the next process will
		}
	}
}

// quiet passes on only Pebble's errors.
type quiet struct{}

func (quiet) Infof(string, ...any) {}
func (quiet) Errorf(format string, args ...any) {
	slog.Error("pebble: " + fmt.Sprintf(format, args...))
}
func (quiet) Fatalf(format string, args ...any) { panic("pebble: " + fmt.Sprintf(format, args...)) }

// unsyncedFS keeps Pebble from syncing its tables, which no later process will read.
type unsyncedFS struct{ vfs.FS }

func (fs unsyncedFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return unsynced(fs.FS.Create(name, category))
}

func (fs unsyncedFS) OpenDir(name string) (vfs.File, error) { return unsynced(fs.FS.OpenDir(name)) }

func unsynced(file vfs.File, err error) (vfs.File, error) {
	if err != nil {
		return nil, err
	}
	return unsyncedFile{file}, nil
}

type unsyncedFile struct{ vfs.File }

func (unsyncedFile) Sync() error                { return nil }
func (unsyncedFile) SyncData() error            { return nil }
func (unsyncedFile) SyncTo(int64) (bool, error) { return true, nil }
