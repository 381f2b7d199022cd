package sinks_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weirstream/weir/driver"
	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/receivers"
	"github.com/weirstream/weir/sinks"
)

func TestAJobThatWouldReadItsOwnOutputIsRefused(t *testing.T) {
	byLine := func(dir string) sinks.FileSink[string] {
		return sinks.JSONLines[string](dir).ByField("line", func(line string) string { return line })
	}
	for _, c := range []struct {
		input, output string
		sink          func(string) sinks.FileSink[string]
		reads         string
	}{
		{"in", "in", sinks.JSONLines[string], "output"},
		{"new", "new", sinks.JSONLines[string], "output"},
		{"in/**", "in/out", sinks.JSONLines[string], "output"},
		{"in/line=*/*.jsonl", "in", byLine, "output"},
		{"**", ".out", sinks.JSONLines[string], "checkpoint"},
		{"**/*.jsonl", ".out", sinks.JSONLines[string], "dead letters"},
		{"in", "in", byLine, ""},
		{"in", "in/out", sinks.JSONLines[string], ""},
		{"in/*.txt", "in", sinks.JSONLines[string], ""},
		{"in/**", "in/.out", sinks.JSONLines[string], ""},
		{"in/**", "inside", sinks.JSONLines[string], ""},
	} {
		t.Chdir(t.TempDir())
		require.NoError(t, os.Mkdir("in", 0o755))
		require.NoError(t, os.WriteFile("in/a.txt", []byte("a\n"), 0o644))
		settings := driver.Defaults()
		settings.Drain = true
		err := driver.Run(t.Context(), "copy", settings, struct{}{}, func(job *dstream.Job, _ struct{}) error {
			dstream.Read(job, receivers.TextFiles(c.input)).WriteTo(c.sink(c.output))
			return nil
		})
		if c.reads != "" {
			require.ErrorContains(t, err, "its own "+c.reads, "%+v", c)
		} else {
			require.NoError(t, err, "%+v", c)
		}
	}
}
