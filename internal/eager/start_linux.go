package eager

import (
	"os"

	"golang.org/x/sys/unix"
)

// startWriting does not wait for the disk. The next sync reports a failure.
func startWriting(f *os.File, offset, size int64) {
	_ = unix.SyncFileRange(int(f.Fd()), offset, size, unix.SYNC_FILE_RANGE_WRITE)
}
