// Package outfile writes output files so that readers see each one whole or not at all, and so that
// writing one again after a crash changes nothing.
package outfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/weirstream/weir/internal/eager"
)

type permissions struct{ folder, file fs.FileMode }

// An Option changes how files are written.
type Option func(*permissions)

// OwnerOnly keeps other users out of the files and folders that are created.
func OwnerOnly() Option { return func(p *permissions) { *p = permissions{0o700, 0o600} } }

func permissionsOf(options []Option) permissions {
	p := permissions{0o777, 0o666}
	for _, option := range options {
		option(&p)
	}
	return p
}

// Publish durably creates dir/name, and dir if need be, with what write produces. It never replaces
// a file: if the name exists, it succeeds without calling write. The writer is buffered.
func Publish(dir, name string, write func(io.Writer) error, options ...Option) error {
	if err := publish(dir, name, write, permissionsOf(options)); err != nil {
		return fmt.Errorf("write %s: %w", filepath.Join(dir, name), err)
	}
	return nil
}

func publish(dir, name string, write func(io.Writer) error, p permissions) error {
	if !filepath.IsLocal(name) || name != filepath.Base(name) {
		return errors.New("the name leads out of its folder")
	}
	sweep(dir, name)
	final := filepath.Join(dir, name)
	if _, err := os.Lstat(final); err == nil {
		return syncFolder(dir) // whoever linked it may have crashed before this
	}
	if err := makeFolder(dir, p.folder); err != nil {
		return err
	}
	draft := draftPath(dir, name)
	defer func() { _ = os.Remove(draft) }()
	if err := writeSynced(draft, p.file, write); err != nil {
		return err
	}
	if err := os.Link(draft, final); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncFolder(dir)
}

// Check creates dir if need be, and reports whether files can be published in it.
func Check(dir string, options ...Option) error {
	p := permissionsOf(options)
	if err := makeFolder(dir, p.folder); err != nil {
		return err
	}
	draft, link := draftPath(dir, ""), draftPath(dir, "")
	defer func() { _, _ = os.Remove(draft), os.Remove(link) }()
	if err := os.WriteFile(draft, nil, p.file); err != nil {
		return err
	}
	if err := os.Link(draft, link); err != nil {
		return fmt.Errorf("the file system needs hard links: %w", err)
	}
	return nil
}

func writeSynced(path string, mode fs.FileMode, write func(io.Writer) error) (err error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	defer func() {
		if closed := file.Close(); err == nil {
			err = closed
		}
	}()
	// A bufio.Writer remembers a failed write, so Flush reports one that write swallowed.
	buffered := bufio.NewWriterSize(&eager.File{File: file}, 64<<10)
	if err := write(buffered); err != nil {
		return err
	}
	if err := buffered.Flush(); err != nil {
		return err
	}
	return file.Sync()
}

// makeFolder is os.MkdirAll, but the new folders survive a power cut.
func makeFolder(dir string, mode fs.FileMode) error {
	dir = filepath.Clean(dir)
	parent := filepath.Dir(dir)
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return os.MkdirAll(dir, mode)
	}
	if err := makeFolder(parent, mode); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, mode); err != nil {
		return err
	}
	return syncFolder(parent)
}

func syncFolder(dir string) error {
	if runtime.GOOS == "windows" {
		return nil // folders cannot be synced there
	}
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
