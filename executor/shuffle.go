package executor

import (
	"fmt"
	"maps"
	"math"
	"sync"

	"github.com/weirstream/weir/internal/block"
	"github.com/weirstream/weir/internal/plan"
)

// shuffleStore holds the shuffle output of the attempts of the current batch.
type shuffleStore struct {
	mu      sync.Mutex
	outputs map[uint64]map[plan.Edge][][]block.Block
	oldest  uint64
	pool    *block.Pool
}

func (s *shuffleStore) put(attempt uint64, output map[plan.Edge][][]block.Block) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.outputs == nil {
		s.outputs = map[uint64]map[plan.Edge][][]block.Block{}
	}
	s.outputs[attempt] = output
}

// begin drops the output of the attempts before oldest, and returns the pool of the batch that begins
// with that one.
func (s *shuffleStore) begin(oldest uint64, memory int64) *block.Pool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if oldest > s.oldest {
		maps.DeleteFunc(s.outputs, func(attempt uint64, _ map[plan.Edge][][]block.Block) bool { return attempt < oldest })
		if s.pool != nil {
			s.pool.Close()
		}
		s.oldest, s.pool = oldest, block.NewPool(memory)
	}
	return s.pool
}

func (s *shuffleStore) close() { s.begin(math.MaxUint64, 0).Close() }

// A ticket asks an executor for all that some of its attempts wrote for one partition of a node.
type ticket struct {
	Node, Inputs, Partition int
	Attempts                []uint64
}

// A visitor is given a block, with the index of its attempt in the ticket and its input.
type visitor func(attempt, input int, b block.Block) error

func (s *shuffleStore) read(t ticket, visit visitor) error {
	for i, attempt := range t.Attempts {
		s.mu.Lock()
		output, ok := s.outputs[attempt]
		s.mu.Unlock()
		if !ok {
			return fmt.Errorf("the output of attempt %d is gone", attempt)
		}
		for input := range t.Inputs {
			partitions := output[plan.Edge{Node: t.Node, Input: input}]
			if t.Partition >= len(partitions) {
				continue
			}
			for _, b := range partitions[t.Partition] {
				if err := visit(i, input, b); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
