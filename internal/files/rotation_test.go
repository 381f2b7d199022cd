package files_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/internal/files"
	"github.com/weirstream/weir/internal/plan"
)

var rotations = map[string]func(j *job[string], to string){
	"rename":            func(j *job[string], to string) { j.rename("app.log", to) },
	"copy and truncate": func(j *job[string], to string) { j.copyTruncate("app.log", to) },
	"rename and gzip":   func(j *job[string], to string) { j.rename("app.log", to); j.compress(to) },
	"copy and gzip":     func(j *job[string], to string) { j.copyTruncate("app.log", to); j.compress(to) },
}

func TestRotationGivesEachLineOnce(t *testing.T) {
	for name, rotate := range rotations {
		for _, input := range []string{".", "app.log", "*.log"} {
			for _, to := range []string{"app.log.1", "app-2024.log"} {
				for _, restart := range []bool{false, true} {
					t.Run(fmt.Sprint(name, input, to, restart), func(t *testing.T) {
						j := textJob(t, input)
						j.write("app.log", "header\na\n")
						require.Equal(t, []string{"header", "a"}, j.batch())
						j.append("app.log", "b\n")
						rotate(j, to)
						j.append("app.log", "header\nc\n")
						if restart {
							j.restart()
						}
						require.Equal(t, []string{"b", "header", "c"}, j.batch())
						require.Empty(t, j.drain())
						require.Empty(t, j.dead)
					})
				}
			}
		}
	}
}

func TestAPlannedRangeIsFoundAfterRotation(t *testing.T) {
	for name, rotate := range rotations {
		t.Run(name, func(t *testing.T) {
			j := textJob(t, "app.log")
			j.write("app.log", "a\n")
			j.batch()
			j.append("app.log", "b\n")
			offer := j.plan()
			rotate(j, "app.log.1")
			j.append("app.log", "x\ny\nz\n")
			require.Equal(t, []string{"b"}, j.read(offer))
		})
	}
}

func TestAMissingOrDifferentFileIsUnreachable(t *testing.T) {
	j := textJob(t, "a.txt")
	j.write("a.txt", "one\n")
	r := j.plan().Splits[0].Range
	j.write("a.txt", "two\n")
	require.ErrorIs(t, j.source.Read(t.Context(), r, j), dstream.ErrUnreachable)
	j.remove("a.txt")
	require.ErrorIs(t, j.source.Read(t.Context(), r, j), dstream.ErrUnreachable)
	require.Empty(t, j.rows)
}

// readOnDriver reads a range as a task in the driver's process does, which has nobody to hand it to.
func (j *job[T]) readOnDriver(r files.Range) error {
	root := &plan.Node{Run: func(t *plan.Task) error { return j.source.Read(t.Context, r, j) }}
	task := plan.Task{Context: j.t.Context(), Executor: plan.Home, Root: root, Graph: &plan.Graph{Nodes: []*plan.Node{root}}, Batch: &plan.Batch{}}
	return task.Run()
}

func TestAPlannedRangeIsGivenUpOnlyIfItsFileIsSurelyGone(t *testing.T) {
	j := textJob(t, "app.log")
	j.write("app.log", "one\n")
	r := j.plan().Splits[0].Range
	j.remove("app.log")

	if os.Symlink(strings.Repeat("x", 300), j.path("app.log.1")) == nil { // which cannot be looked at
		require.ErrorContains(t, j.readOnDriver(r), "app.log.1")
		j.remove("app.log.1")
	}
	elsewhere := r
	elsewhere.Disk++
	require.ErrorContains(t, j.readOnDriver(elsewhere), "mount")
	require.Empty(t, j.dead)

	require.NoError(t, j.readOnDriver(r))
	j.write("app.log", "")
	require.NoError(t, j.readOnDriver(elsewhere))
	require.Len(t, j.dead, 2)
	require.True(t, j.dead[0].Lost && j.dead[1].Lost)
}

func TestAPlannedRangeIsFoundInAnotherFolderOfTheInput(t *testing.T) {
	j := textJob(t, "**")
	j.write("a/f", "one\n")
	j.write("b/.keep", "")
	offer := j.plan()
	j.rename("a/f", "b/f")
	require.Equal(t, []string{"one"}, j.read(offer))
}

func TestFilesAreNotReadAgainWhenTheirDiskComesBack(t *testing.T) {
	other, err := os.MkdirTemp("/dev/shm", "weir")
	if err != nil {
		t.Skip("there is no second file system to stand for a disk")
	}
	defer os.RemoveAll(other)
	j := textJob(t, "mnt")
	mount := func(folder string) {
		_ = os.Remove(j.path("mnt"))
		require.NoError(t, os.Symlink(folder, j.path("mnt")))
	}
	mount(other)
	j.write("mnt/f", "one\n")
	require.Equal(t, []string{"one"}, j.batch())

	mount(t.TempDir())
	for range 10 {
		require.Empty(t, j.after(time.Minute))
	}
	j.restart()
	require.Empty(t, j.after(time.Hour))
	mount(other)
	j.append("mnt/f", "two\n")
	require.Equal(t, []string{"two"}, j.after(time.Second))
	require.Empty(t, j.dead)
}

func TestAFileThatIsBackWithinAMinuteIsNotReportedLost(t *testing.T) {
	lines, text := numbered(0, 100)
	j := textJob(t, ".")
	j.write("begun", text)
	j.limits.Bytes = 20
	rows := j.batch()
	away := filepath.Join(t.TempDir(), "away")
	require.NoError(t, os.Rename(j.path("begun"), away))
	for range 10 {
		require.Empty(t, j.after(2*time.Second))
	}
	require.NoError(t, os.Rename(away, j.path("begun")))
	require.Equal(t, lines, append(rows, j.drain()...))
	require.Empty(t, j.dead)
}

func TestTheUnreadRestOfARemovedFileIsReportedOnce(t *testing.T) {
	_, text := numbered(0, 100)
	for name, goOn := range map[string]func(*job[string]){
		"running":  func(j *job[string]) { j.after(20 * time.Second) },
		"draining": func(j *job[string]) { j.drain() },
	} {
		t.Run(name, func(t *testing.T) {
			j := textJob(t, ".")
			j.write("done", "all of it\n")
			j.drain()
			j.write("begun", text)
			j.limits.Bytes = 210
			require.Len(t, j.batch(), 10)
			j.remove("done")
			j.remove("begun")
			for range 6 {
				goOn(j)
			}
			require.Len(t, j.dead, 1)
			require.Equal(t, j.path("begun"), j.dead[0].Position)
			require.Contains(t, j.dead[0].Error, "from byte 210 up to its end")
		})
	}
}

func TestACopySeenBeforeTheTruncationIsNotReadAgain(t *testing.T) {
	j := textJob(t, ".")
	_, text := numbered(0, 100)
	j.write("app.log", text)
	j.batch()
	j.write("app.log.1", text)
	require.Empty(t, j.after(time.Second))
	j.append("app.log", "after the copy\n")
	require.Equal(t, []string{"after the copy"}, j.batch())
	j.write("app.log", "new\n")
	require.Equal(t, []string{"new"}, j.after(time.Second))
	j.rename("app.log.1", "app.log.2")
	require.Empty(t, j.drain())
}

func TestACopyIsAnotherFile(t *testing.T) {
	j := textJob(t, ".")
	j.write("a.txt", "same\n")
	j.batch()
	j.write("b.txt", "same\n")
	j.write("a.txt.1", "same\n")
	require.Equal(t, []string{"same"}, j.batch())
	require.Equal(t, []string{"same"}, j.after(5*time.Second), "a name that rotation gives is awaited")
	j.remove("b.txt")
	j.write("c.txt", "same\nand more\n")
	if rows := j.batch(); len(rows) == 1 {
		t.Skip("the inode was reused, and the file system gave both files the same time of birth")
	}
	require.Equal(t, []string{"same", "and more"}, j.rows)
}

func TestALinkIsTheSameFile(t *testing.T) {
	j := textJob(t, ".")
	j.write("a.txt", "once\n")
	require.NoError(t, os.Link(j.path("a.txt"), j.path("b.txt")))
	require.Equal(t, []string{"once"}, j.batch())
	j.remove("a.txt")
	require.Empty(t, j.drain())
}

func TestAFileSavedAnewContinuesOnlyIfItStartsAlike(t *testing.T) {
	j := textJob(t, "a.txt")
	j.write("a.txt", "a\n")
	j.batch()
	j.write("new", "a\nb\n")
	j.rename("new", "a.txt")
	require.Equal(t, []string{"b"}, j.batch())
	j.write("a.txt", "a\nc\nd\n")
	require.Equal(t, []string{"a", "c", "d"}, j.batch())
}

func TestAVanishedFileIsRememberedForAWhile(t *testing.T) {
	j := textJob(t, "in")
	j.write("in/a.txt", "a\n")
	j.batch()
	j.rename("in/a.txt", "away")
	require.Empty(t, j.after(time.Second))
	require.Empty(t, j.after(time.Second))
	j.rename("away", "in/back.txt")
	require.Empty(t, j.after(time.Second))
	j.remove("in/back.txt")
	for range 5 {
		j.after(15 * time.Second)
	}
	for key := range j.at.All() {
		require.Fail(t, "a position outlives its file", key)
	}
}

func TestAnyHistoryOfALogGivesEachLineOnce(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		j := textJob(t, ".")
		j.limits.Bytes = rapid.SampledFrom([]int64{30, 1 << 20}).Draw(rt, "bytes")
		var want, got []string
		write := func(n int) {
			rows, text := numbered(len(want), len(want)+n)
			j.append("app.log", text)
			want = append(want, rows...)
		}
		write(1)
		generations := 0
		for range 20 {
			switch step := rapid.SampledFrom([]string{"write", "batch", "batch", "restart", "rotate"}).Draw(rt, "step"); step {
			case "write":
				write(rapid.IntRange(1, 80).Draw(rt, "lines"))
			case "batch":
				got = append(got, j.after(2*time.Second)...)
			case "restart":
				j.restart()
			case "rotate":
				shift(j, generations)
				generations++
				rotations[rapid.SampledFrom([]string{"rename", "copy and truncate"}).Draw(rt, "how")](j, "app.log.1")
				write(rapid.IntRange(0, 2).Draw(rt, "lines"))
			}
		}
		require.ElementsMatch(rt, want, append(got, j.drain()...))
		require.Empty(rt, j.dead)
	})
}

// shift makes room for app.log.1 as logrotate does, compressing the generation that had the name.
func shift(j *job[string], generations int) {
	for n := generations; n > 1; n-- {
		j.rename(fmt.Sprintf("app.log.%d.gz", n), fmt.Sprintf("app.log.%d.gz", n+1))
	}
	if generations > 0 {
		j.rename("app.log.1", "app.log.2")
		j.compress("app.log.2")
	}
}

func TestALogFirstSeenInTheMidstOfRotationIsReadOnce(t *testing.T) {
	j := textJob(t, ".")
	j.write("app.log", "a\n")
	j.write("app.log.1", "a\n")
	require.Equal(t, []string{"a"}, j.batch())
	j.write("app.log", "b\n")
	require.Equal(t, []string{"b"}, j.drain())
}
