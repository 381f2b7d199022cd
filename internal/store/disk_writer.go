package store

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// diskWriter fills a temporary file and publishes it by a hard link, which, unlike a rename, fails
// if the name is taken.
type diskWriter struct {
	*bufio.Writer // remembers a failed write, so that Commit fails too
	ctx           context.Context
	disk          *disk
	temp          *eagerFile // nil once committed or aborted
	path          string
}

func newDiskWriter(ctx context.Context, d *disk, file *os.File, path string) *diskWriter {
	temp := &eagerFile{File: file}
	return &diskWriter{bufio.NewWriterSize(temp, 32<<10), ctx, d, temp, path}
}

func (w *diskWriter) Commit() error {
	if w.temp == nil {
		return &fs.PathError{Op: "commit", Path: w.path, Err: fs.ErrClosed}
	}
	defer w.Abort()
	if err := w.Flush(); err != nil {
		return err
	}
	if err := errors.Join(w.temp.Sync(), w.temp.Close(), w.ctx.Err()); err != nil {
		return err
	}
	folder := filepath.Dir(w.path)
	if err := w.disk.makeFolder(folder); err != nil {
		return err
	}
	// The folder is synced even if the name is taken: the caller may go on to rely on that file.
	linked := os.Link(w.temp.Name(), w.path)
	if err := syncFolder(folder); err != nil {
		return err
	}
	return linked
}

func (w *diskWriter) Abort() {
	if w.temp != nil {
		w.temp.Close()
		os.Remove(w.temp.Name())
		w.temp = nil
	}
}

// syncStep is how much a new file grows before it is synced in the background.
const syncStep = 512 << 10

// An eagerFile syncs as it grows, which leaves little for the last sync to wait for.
type eagerFile struct {
	*os.File
	unsynced int
	syncing  chan error // of the sync under way, or nil
	failure  error      // kept, since the kernel reports a lost write to one sync only
}

func (f *eagerFile) Write(p []byte) (int, error) {
	n, err := f.File.Write(p)
	if f.unsynced += n; f.unsynced >= syncStep && (f.syncing == nil || len(f.syncing) > 0) {
		f.await()
		done := make(chan error, 1)
		f.unsynced, f.syncing = 0, done
		go func() { done <- f.File.Sync() }()
	}
	return n, err
}

func (f *eagerFile) await() {
	if f.syncing != nil {
		f.failure, f.syncing = cmp.Or(f.failure, <-f.syncing), nil
	}
}

func (f *eagerFile) Sync() error {
	err := f.File.Sync()
	f.await()
	return cmp.Or(f.failure, err)
}
