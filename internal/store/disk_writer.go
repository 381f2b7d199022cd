package store

import (
	"bufio"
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

// writeStep is how much a new file grows before the disk is told to start on it.
const writeStep = 512 << 10

// An eagerFile goes to the disk as it grows, which leaves little for its sync to wait for.
type eagerFile struct {
	*os.File
	size, started int64
}

func (f *eagerFile) Write(p []byte) (int, error) {
	n, err := f.File.Write(p)
	if f.size += int64(n); f.size-f.started >= writeStep {
		end := f.size &^ int64(os.Getpagesize()-1) // the last page will change again
		startWriting(f.File, f.started, end-f.started)
		f.started = end
	}
	return n, err
}
