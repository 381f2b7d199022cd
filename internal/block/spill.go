package block

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"github.com/weirstream/weir/internal/codec"
)

// A Pool holds the shuffle blocks of one batch: in memory up to a limit, and past it in a temporary
// file. It is safe for concurrent use.
type Pool struct {
	Limit int64 // of the bytes in memory
	used  atomic.Int64

	mu     sync.Mutex
	file   *os.File
	size   int64
	closed bool
}

// NewPool returns a pool that keeps limit bytes in memory.
func NewPool(limit int64) *Pool { return &Pool{Limit: limit} }

// Fits charges bytes to the pool, and reports whether they may stay in memory.
func (p *Pool) Fits(bytes int64) bool { return p.used.Add(bytes) <= p.Limit }

// An extent is where a spilled block lies.
type extent struct {
	file   *os.File
	offset int64
	size   int
}

// Spill writes a block out and appends what stands for it to dst: a block for each run, with only its
// Runs, so that a reader needs no more memory than one key group takes.
func (p *Pool) Spill(dst []Block, b Block) (_ []Block, err error) {
	var data []byte
	had, row := len(dst), 0
	for i, run := range b.Runs {
		start := len(data)
		if data, err = b.Slice(i, i+1, row).Append(data); err != nil {
			return nil, err
		}
		dst = append(dst, Block{Runs: b.Runs[i : i+1], spilled: &extent{offset: int64(start), size: len(data) - start}})
		row += int(run.Rows)
	}
	file, offset, err := p.write(data)
	if err != nil {
		return nil, fmt.Errorf("spilling shuffle blocks: %w; point TMPDIR at a disk with room, or raise the memory setting", err)
	}
	for _, stub := range dst[had:] {
		stub.spilled.file, stub.spilled.offset = file, stub.spilled.offset+offset
	}
	return dst, nil
}

func (p *Pool) write(data []byte) (_ *os.File, offset int64, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, 0, errors.New("the batch is over")
	}
	if p.file == nil {
		if p.file, err = os.CreateTemp("", "weir-shuffle-"); err != nil {
			return nil, 0, err
		}
		_ = os.Remove(p.file.Name()) // so that a crash leaves nothing; where that is refused, Close removes it
	}
	offset, p.size = p.size, p.size+int64(len(data))
	_, err = p.file.WriteAt(data, offset)
	return p.file, offset, err
}

// Close drops the spilled blocks.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	if p.file != nil {
		_, _ = p.file.Close(), os.Remove(p.file.Name()) // it is scratch, and mostly gone already
	}
}

// Load returns the block with its rows, reading them back if it was spilled.
func (b Block) Load() (Block, error) {
	if b.spilled == nil {
		return b, nil
	}
	data := make([]byte, b.spilled.size)
	if _, err := b.spilled.file.ReadAt(data, b.spilled.offset); err != nil {
		return b, err
	}
	return Parse(data)
}

// Parse is the inverse of [Block.Append].
func Parse(data []byte) (Block, error) {
	b, rest, err := ReadIndex(data)
	if err == nil {
		b.Record, err = codec.Unmarshal(rest)
	}
	return b, err
}
