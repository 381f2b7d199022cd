// Package eager writes new files to the disk as they grow, which leaves little for their sync to wait for.
package eager

import "os"

// step is how much a file grows before the disk is told to start on it.
const step = 512 << 10

// A File is written from its start, with Write. It still needs a Sync.
type File struct {
	*os.File
	size, started int64
}

func (f *File) Write(p []byte) (int, error) {
	n, err := f.File.Write(p)
	if f.size += int64(n); f.size-f.started >= step {
		end := f.size &^ int64(os.Getpagesize()-1) // the last page will change again
		startWriting(f.File, f.started, end-f.started)
		f.started = end
	}
	return n, err
}
