package streamtest

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/internal/checkpoint"
)

// DeadLetters returns the records that the job has set aside so far.
func (j *Job) DeadLetters() (letters []dstream.DeadLetter) {
	j.t.Helper()
	files, err := os.ReadDir(j.letters)
	j.check(err)
	for _, file := range files {
		lines, err := os.ReadFile(filepath.Join(j.letters, file.Name()))
		j.check(err)
		for line := range bytes.Lines(lines) {
			var letter dstream.DeadLetter
			j.check(json.Unmarshal(line, &letter))
			letters = append(letters, letter)
		}
	}
	return letters
}

// Counter returns the committed total of a counter.
func (j *Job) Counter(name string) int64 {
	j.t.Helper()
	manifest, err := checkpoint.Load(context.Background(), j.store)
	j.check(err)
	if manifest == nil {
		return 0
	}
	return manifest.Counters[name]
}
