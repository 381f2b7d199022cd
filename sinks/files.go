package sinks

import (
	"context"
	"fmt"
	"io"
	"iter"
	"path/filepath"
	"time"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/internal/outfile"
)

// A FileSink writes each row exactly once to files in a folder on the driver's machine.
// A file appears whole and never changes; until then its name starts with a dot. The names from one
// checkpoint sort in the order of their rows, and no file is empty. The methods that are options
// return a changed copy.
type FileSink[T any] struct {
	dir       string
	format    FileFormat[T]
	rollBytes int64
	rollAge   time.Duration
	levels    []level[T]
}

// A FileFormat says how rows become a file. Tasks encode rows into chunks, and the driver makes a
// file of many chunks.
type FileFormat[T any] interface {
	// Extension ends the name of each file, such as ".csv".
	Extension() string
	// Header describes the columns, if the format has any, or says why T cannot be written. It is
	// stored with the chunks, and a file holds only chunks with the same header.
	Header() ([]byte, error)
	// Encode appends rows to dst, as one chunk. It is called concurrently.
	Encode(dst []byte, rows []T) ([]byte, error)
	// Write writes one file.
	Write(w io.Writer, header []byte, chunks iter.Seq[[]byte]) error
}

// Files writes files of any format to a folder, starting a new one after 128 MiB or 5 seconds.
func Files[T any](dir string, format FileFormat[T]) FileSink[T] {
	if absolute, err := filepath.Abs(dir); err == nil && dir != "" {
		dir = absolute
	}
	return FileSink[T]{dir: dir, format: format, rollBytes: 128 << 20, rollAge: 5 * time.Second}
}

// RollBytes writes a file once about n bytes of rows, before compression, have gathered.
func (f FileSink[T]) RollBytes(n int64) FileSink[T] {
	f.rollBytes = n
	return f
}

// RollAge writes a file of the rows that have gathered once d has passed since the last one.
func (f FileSink[T]) RollAge(d time.Duration) FileSink[T] {
	f.rollAge = d
	return f
}

// Info implements [dstream.Sink].
func (f FileSink[T]) Info() dstream.SinkInfo {
	name := filepath.Join(f.dir, "*"+f.format.Extension())
	file := f.dir
	for _, level := range f.levels {
		file = filepath.Join(file, level.sample)
	}
	file = filepath.Join(file, "checkpoint-1-000000000001"+f.format.Extension())
	return dstream.SinkInfo{Name: name, File: file, RollBytes: f.rollBytes, RollAge: f.rollAge}
}

// Encode implements [dstream.Sink].
func (f FileSink[T]) Encode(part []byte, rows []T) ([]byte, error) {
	header, err := f.format.Header()
	if err != nil || len(rows) == 0 {
		return part, err
	}
	encoded := appendHeader(part, header)
	for _, group := range f.group(rows) {
		encoded, err = appendChunk(encoded, group.folder, func(dst []byte) ([]byte, error) {
			return f.format.Encode(dst, group.rows)
		})
		if err != nil {
			return part, err
		}
	}
	return encoded, nil
}

// Open implements [dstream.Sink]. It creates the folder and checks that it can be written.
func (f FileSink[T]) Open(_ context.Context, output dstream.Output) (dstream.Publisher, error) {
	if f.dir == "" || f.rollBytes <= 0 || f.rollAge <= 0 {
		return nil, fmt.Errorf("output %s needs a folder, and a positive RollBytes and RollAge", f.Info().Name)
	}
	if _, err := f.format.Header(); err != nil {
		return nil, err
	}
	for _, level := range f.levels {
		if level.err != nil {
			return nil, level.err
		}
	}
	if err := outfile.Check(f.dir); err != nil {
		return nil, fmt.Errorf("the output must be a folder that can be written: %w", err)
	}
	return filePublisher[T]{f.dir, f.format, output}, nil
}
