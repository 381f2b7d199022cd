package daemon

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weirstream/weir/internal/cluster"
)

func testFolder(t *testing.T, dir string) *folder {
	f, err := openFolder(dir, "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(f.close)
	return f
}

func hashOf(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

func upload(t *testing.T, f *folder, hash, content string) error {
	_, err := f.upload(t.Context(), cluster.Chunk{Hash: hash, Upload: "U", Data: []byte(content), Last: true})
	return err
}

func TestBinaryThatChangedIsNotKept(t *testing.T) {
	f := testFolder(t, t.TempDir())
	require.ErrorContains(t, upload(t, f, hashOf("old"), "new"), "changed while it was being shipped")
	left, err := os.ReadDir(f.path("bin"))
	require.NoError(t, err)
	require.Empty(t, left)
}

func TestSweepRemovesOnlyIdleUnusedBinaries(t *testing.T) {
	f := testFolder(t, t.TempDir())
	for _, content := range []string{"idle", "running", "asked for"} {
		require.NoError(t, upload(t, f, hashOf(content), content))
		require.NoError(t, os.Chtimes(f.binaryPath(hashOf(content)), time.Time{}, time.Now().Add(-2*keepUnused)))
	}
	has, _ := f.hasBinary(t.Context(), hashOf("asked for"))
	require.True(t, has)
	f.sweep("bin", map[string]bool{binaryName(hashOf("running")): true})
	require.NoFileExists(t, f.binaryPath(hashOf("idle")))
	require.FileExists(t, f.binaryPath(hashOf("running")))
	require.FileExists(t, f.binaryPath(hashOf("asked for")))
}

func TestStartClearsOldWorkButNotTheUsersFiles(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.MkdirAll(filepath.Join(dir, "work", "mine"), 0o700))
	f := testFolder(t, dir)
	stale, err := f.newWorkDir()
	require.NoError(t, err)
	f.close()
	testFolder(t, dir)
	require.NoDirExists(t, stale)
	require.DirExists(t, filepath.Join(dir, "work", "mine"))
}

func TestLogIsBoundedAndItsReaderSkipsWhatWasDropped(t *testing.T) {
	w := &logWriter{dir: t.TempDir()}
	defer w.close()
	var at cluster.LogPosition
	read := func() (text string) {
		for {
			piece, err := readLog(w.dir, at)
			require.NoError(t, err)
			at = piece.Next
			if len(piece.Data) == 0 {
				return text
			}
			text += string(piece.Data)
		}
	}
	fmt.Fprint(w, "a")
	require.Equal(t, "a", read())
	fmt.Fprint(w, "b")
	require.Equal(t, "b", read())
	for i := range keptSegments + 2 {
		w.size = segmentSize
		fmt.Fprint(w, i)
	}
	require.Equal(t, "2345", read())
}
