package plan

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weirstream/weir/internal/blob"
	"github.com/weirstream/weir/internal/store"
)

func TestStagedPartsAreAllDurableAndInOrderOnceCut(t *testing.T) {
	disk, files := store.NewMemory(), 0
	task := &Task{NewBlob: func() *blob.Writer {
		files++
		return blob.NewWriter(t.Context(), disk, fmt.Sprint("part", files), blob.MaxInline)
	}}
	staging := task.Stage(7)
	want := [][]byte{bytes.Repeat([]byte("a"), partBytes), bytes.Repeat([]byte("b"), partBytes+1), []byte("c")}
	for i, data := range want {
		staging.Part = append(staging.Part, data...)
		require.NoError(t, staging.Added(i+1))
	}
	require.NoError(t, staging.Cut())

	var got [][]byte
	for i, part := range task.Parts {
		require.Equal(t, [2]int{7, i + 1}, [2]int{part.Node, part.Rows})
		for frame, err := range part.Blob.Frames(t.Context(), disk) {
			require.NoError(t, err)
			got = append(got, frame)
		}
	}
	require.True(t, slices.EqualFunc(want, got, bytes.Equal))
}
