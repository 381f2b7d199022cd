package receivers

import (
	"context"
	"time"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/internal/files"
	"github.com/weirstream/weir/internal/scan"
)

// Files reads a file, the files in a folder, or those that match a pattern such as "logs/**/*.json".
// It watches for new files, follows files as they grow and are rotated, and unpacks gzip and zstd.
// Each record is read once. Files are taken oldest first, and a large one is shared among tasks.
//
// Hidden files and names such as x.tmp and x.part are left out of a folder or a pattern. A relative
// path starts from the driver's working directory, and a file that an executor cannot see is read
// by the driver.
func Files[T any](path string, format formats.Format[T], options ...FileOption) dstream.Source[T] {
	settings := files.Defaults()
	for _, option := range options {
		option.apply(&settings)
	}
	return dstream.FromReplayable(files.New(path, scan.Format[T](format).Spec(), settings))
}

// TextFiles is [Files] with a row for each line.
func TextFiles(path string, options ...FileOption) dstream.Source[string] {
	return Files(path, formats.Lines(), options...)
}

// DeadLetters reads the dead letters that a job has written to a folder, to mend and process them.
func DeadLetters(dir string) dstream.Source[dstream.DeadLetter] {
	return Files(dir, formats.JSON[dstream.DeadLetter]())
}

// FileTable declares a lookup table that is loaded from the files at path, which is as for [Files].
// entry gives the key and value of a row, and is called concurrently. The last row for a key wins, and
// a bad record fails the load. To change a file under a table that refreshes, rename a new one over it.
func FileTable[T any, K comparable, V any](job *dstream.Job, name, path string, format formats.Format[T], entry func(T) dstream.Pair[K, V]) dstream.Table[K, V] {
	return dstream.NewTable(job, name, func(ctx context.Context, put func(K, V)) error {
		source := files.New(path, scan.Format[T](format).Spec(), files.Defaults())
		return files.Load(ctx, source, entry, func(entries []dstream.Pair[K, V]) {
			for _, e := range entries {
				put(e.Key, e.Value)
			}
		})
	})
}

// A FileOption tunes [Files].
type FileOption struct{ apply func(*files.Options) }

// MaxFilesPerBatch lets a batch read from at most n files. The default is 10,000.
func MaxFilesPerBatch(n int) FileOption {
	return FileOption{func(o *files.Options) { o.MaxFiles = n }}
}

// CompleteAfter sets how long a file must stay unchanged to count as complete. Until then a last
// line with no newline is held back, and an archive that is cut short is awaited. The default is 30
// seconds; a drain does not wait.
func CompleteAfter(quiet time.Duration) FileOption {
	return FileOption{func(o *files.Options) { o.Quiet = quiet }}
}
