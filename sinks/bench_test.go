package sinks_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/internal/outboxtest"
	"github.com/weirstream/weir/sinks"
	"github.com/weirstream/weir/sinks/parquet"
)

// BenchmarkSinks encodes and publishes, with syncs, and without the engine.
func BenchmarkSinks(b *testing.B) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
	}))
	defer server.Close()
	rows := make([]sale, 20_000)
	for i := range rows {
		rows[i] = sale{Region: "region " + strconv.Itoa(i%4), Amount: float64(i) / 4}
	}
	run := func(name string, sink dstream.Sink[sale]) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				outbox := outboxtest.New(b, sink)
				outbox.Open().Publish(1, outbox.Add(rows...))
			}
			b.ReportMetric(float64(b.N*len(rows))/b.Elapsed().Seconds(), "rows/s")
		})
	}
	run("JSONLines", sinks.JSONLines[sale](b.TempDir()))
	run("JSONLinesByField", sinks.JSONLines[sale](b.TempDir()).ByField("region", region))
	run("CSV", sinks.CSV[sale](b.TempDir()))
	run("Parquet", parquet.Files[sale](b.TempDir()))
	run("Func", sinks.Func("f", func(context.Context, []sinks.Item[sale]) error { return nil }))
	run("Socket", sinks.Socket[sale](listen(b, func(conn io.Reader) { _, _ = io.Copy(io.Discard, conn) })))
	run("Console", consoleToNowhere(b))
	run("Webhook", sinks.Webhook[sale](server.URL))
	run("WebhookBatched", sinks.Webhook[sale](server.URL, sinks.Batched(1000)))
}

func consoleToNowhere(b *testing.B) dstream.Sink[sale] {
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	require.NoError(b, err)
	b.Cleanup(func() { _ = null.Close() })
	stdout := os.Stdout
	defer func() { os.Stdout = stdout }()
	os.Stdout = null
	return sinks.Console[sale]()
}
