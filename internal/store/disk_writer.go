package store

import (
	"bufio"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/weirstream/weir/internal/eager"
)

// diskWriter fills a temporary file and publishes it by a hard link, which, unlike a rename, fails
// if the name is taken.
type diskWriter struct {
	*bufio.Writer // remembers a failed write, so that Commit fails too
	ctx           context.Context
	disk          *disk
	temp          *eager.File // nil once committed or aborted
	path          string
}

func newDiskWriter(ctx context.Context, d *disk, file *os.File, path string) *diskWriter {
	temp := &eager.File{File: file}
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
