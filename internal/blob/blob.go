// Package blob stores what tasks write: state deltas, staged output and tables. A blob is an
// immutable sequence of checksummed frames. A small one rides inside the record that refers to it,
// so a small batch costs no file.
package blob

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"iter"
	"math"

	"github.com/weirstream/weir/internal/fault"
	"github.com/weirstream/weir/internal/store"
)

// MaxInline is the usual limit on a blob that gets no file.
const MaxInline = 256 << 10

// A frame is its payload's length and CRC-32C, then the payload.
const headerSize = 8

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// ErrCorrupt says that a blob is not as it was written.
var ErrCorrupt = errors.New("the checkpoint is damaged")

// A Ref is a finished blob: the name of its file, or else its bytes.
type Ref struct {
	File   string `cbor:",omitempty"`
	Inline []byte `cbor:",omitempty"`
	Size   int64
}

// A Writer writes one blob.
type Writer struct {
	ctx       context.Context
	store     store.Store
	name      string
	maxInline int
	file      store.Writer
	buffer    []byte
	written   int64
}

// NewWriter starts a blob that gets the named file if it outgrows maxInline bytes.
func NewWriter(ctx context.Context, s store.Store, name string, maxInline int) *Writer {
	return &Writer{ctx: ctx, store: s, name: name, maxInline: maxInline}
}

// Frame adds a frame whose payload fill appends to its argument.
func (w *Writer) Frame(fill func([]byte) ([]byte, error)) error {
	start := len(w.buffer)
	buffer, err := fill(append(w.buffer, make([]byte, headerSize)...))
	if err != nil {
		return err
	}
	if err := putHeader(buffer[start:], buffer[start+headerSize:]); err != nil {
		return err
	}
	w.buffer = buffer
	return w.spill()
}

func putHeader(header, payload []byte) error {
	if int64(len(payload)) >= 1<<32 {
		return fault.Permanent(fmt.Errorf("cannot store %d bytes at once: the limit is 4 GiB", len(payload)))
	}
	binary.LittleEndian.PutUint32(header, uint32(len(payload)))
	binary.LittleEndian.PutUint32(header[4:], crc32.Checksum(payload, castagnoli))
	return nil
}

// Bytes adds a frame that holds payload. One that is bound for a file is not copied first.
func (w *Writer) Bytes(payload []byte) error {
	if len(payload) <= w.maxInline {
		return w.Frame(func(dst []byte) ([]byte, error) { return append(dst, payload...), nil })
	}
	var header [headerSize]byte
	if err := putHeader(header[:], payload); err != nil {
		return err
	}
	w.buffer = append(w.buffer, header[:]...)
	if err := w.flush(); err != nil {
		return err
	}
	w.written += int64(len(payload))
	_, err := w.file.Write(payload)
	return err
}

// Concat adds all frames of an inline blob.
func (w *Writer) Concat(inline Ref) error {
	w.buffer = append(w.buffer, inline.Inline...)
	return w.spill()
}

func (w *Writer) spill() error {
	if len(w.buffer) <= w.maxInline {
		return nil
	}
	return w.flush()
}

func (w *Writer) flush() (err error) {
	if w.file == nil {
		if w.file, err = w.store.Create(w.ctx, w.name); err != nil {
			return err
		}
	}
	_, err = w.file.Write(w.buffer)
	w.written += int64(len(w.buffer))
	w.buffer = w.buffer[:0]
	return err
}

// Finish ends the blob and, if it has a file, makes that durable.
func (w *Writer) Finish() (Ref, error) {
	if w.file == nil {
		return Ref{Inline: w.buffer, Size: int64(len(w.buffer))}, nil
	}
	if err := w.flush(); err != nil {
		return Ref{}, err
	}
	return Ref{File: w.name, Size: w.written}, w.file.Commit()
}

// Abort drops an unfinished blob. It does nothing after Finish.
func (w *Writer) Abort() {
	if w.file != nil {
		w.file.Abort()
	}
}

// Frames yields the payload of each frame, verified, in memory of its own. It ends at an error.
func (r Ref) Frames(ctx context.Context, s store.Store) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		var in io.Reader = bytes.NewReader(r.Inline)
		if r.File != "" {
			file, err := s.Open(ctx, r.File, 0)
			if err != nil {
				yield(nil, r.explain(err))
				return
			}
			defer file.Close()
			in = bufio.NewReaderSize(file, 32<<10)
		}
		for left := r.Size; left > 0; {
			payload, err := readFrame(in, left)
			if !yield(payload, r.explain(err)) || err != nil {
				return
			}
			left -= headerSize + int64(len(payload))
		}
	}
}

var errChecksum = errors.New("a checksum does not match")

func readFrame(in io.Reader, left int64) ([]byte, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(in, header[:]); err != nil {
		return nil, err
	}
	size := int64(binary.LittleEndian.Uint32(header[:]))
	if size == 0 || size > left-headerSize {
		return nil, errChecksum
	}
	payload := make([]byte, size)
	if _, err := io.ReadFull(in, payload); err != nil {
		return nil, err
	}
	if crc32.Checksum(payload, castagnoli) != binary.LittleEndian.Uint32(header[4:]) {
		return nil, errChecksum
	}
	return payload, nil
}

// explain tells damage, which no retry cures, from a store that is failing.
func (r Ref) explain(err error) error {
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		err = errors.New("it is cut short")
	case errors.Is(err, fs.ErrNotExist):
		err = errors.New("it is missing")
	case !errors.Is(err, errChecksum):
		return err
	}
	return fault.Permanent(fmt.Errorf("%w: %s: %w; restore the file, or go back with --restore", ErrCorrupt, r.File, err))
}

// Inline returns a blob of one frame that has no file, whatever its size.
func Inline(payload []byte) (Ref, error) {
	w := &Writer{maxInline: math.MaxInt}
	if err := w.Bytes(payload); err != nil {
		return Ref{}, err
	}
	return w.Finish()
}
