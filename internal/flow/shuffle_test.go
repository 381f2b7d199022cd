package flow

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDealtKeepsNoRowsOfBlocksBeforeTheLast(t *testing.T) {
	d := dealt[string]{rows: make([][]string, 1), times: make([][]int64, 1), used: make([]int, 1)}
	for _, block := range [][]string{{"old", "old", "old"}, {"new"}} {
		deal(d.rows, make([]int32, len(block)), block)
		d.reset(VectorRows)
	}
	require.NotContains(t, d.rows[0][:cap(d.rows[0])], "old")
}
