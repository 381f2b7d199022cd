package sinks_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/internal/outboxtest"
	"github.com/weirstream/weir/sinks"
)

func TestFuncGetsEachRowOnceDespiteOutagesAndRejections(t *testing.T) {
	var taken []int
	calls := 0
	outbox := outboxtest.New(t, sinks.Func("f", func(_ context.Context, rows []sinks.Item[int]) error {
		if calls++; calls%3 == 0 && len(rows) == 1 {
			return errors.New("outage")
		}
		if slices.ContainsFunc(rows, func(k sinks.Item[int]) bool { return k.Row < 0 }) {
			return sinks.Reject(errors.New("negative"))
		}
		for _, k := range rows {
			taken = append(taken, k.Row)
		}
		return nil
	}))
	outbox.Add(1, -2, 3, 4, -5)
	outbox.Add(6, -7)
	driver := outbox.Open()
	rejected, err := driver.Try(1, 2)
	require.EqualError(t, err, "outage")
	for err != nil {
		rejected, err = driver.Try(1, 2)
	}
	require.Equal(t, []int{1, 3, 4, 6}, taken)
	require.Len(t, rejected, 3)
	want := dstream.DeadLetter{Position: outbox.Output.Checkpoint + "-1-1-1", Error: "negative", Raw: []byte("-2")}
	require.Equal(t, want, rejected[0])
}

func TestKeysAreUniqueAndSurviveARestart(t *testing.T) {
	seen := map[string][]sale{}
	outbox := outboxtest.New(t, sinks.Func("f", func(_ context.Context, rows []sinks.Item[sale]) error {
		for _, k := range rows {
			seen[k.Key] = append(seen[k.Key], k.Row)
		}
		return nil
	}))
	for range 2 {
		rows := make([]sale, 1500)
		for i := range rows {
			rows[i].Amount = float64(i)
		}
		outbox.Add(rows...)
	}
	outbox.Open().Publish(1, 2)
	restarted := outbox.Open()
	restarted.Publish(1, 1)
	restarted.Publish(2, 2)
	require.Len(t, seen, 3000)
	for _, rows := range seen {
		require.Equal(t, []sale{rows[0], rows[0]}, rows)
	}
}

func serve(t *testing.T, handle func(r *http.Request, body string) int) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(handle(r, string(body)))
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestWebhookRetriesOutagesAndSetsAsideRefusedRows(t *testing.T) {
	answers := []int{200, 503, 401, 302, 204, 422, 200}
	var bodies, keys []string
	url := serve(t, func(r *http.Request, body string) int {
		bodies = append(bodies, body+" "+r.Header.Get("Authorization"))
		keys = append(keys, r.Header.Get("Idempotency-Key"))
		return answers[len(keys)-1]
	})
	outbox := outboxtest.New(t, sinks.Webhook[int](url, sinks.BearerToken(dstream.NewSecret("t"))))
	outbox.Add(1, 2, 3, 4)
	driver := outbox.Open()
	for _, status := range []string{"503", "401", "302"} {
		_, err := driver.Try(1, 1)
		require.ErrorContains(t, err, status)
	}
	rejected := driver.Publish(1, 1)
	require.Equal(t, []string{"1 Bearer t", "2 Bearer t", "3 Bearer t", "4 Bearer t"}, slices.Compact(bodies))
	require.Len(t, slices.Compact(keys), 4)
	require.Len(t, rejected, 1)
	require.Equal(t, "3", string(rejected[0].Raw))
}

func TestBatchedWebhookHalvesARequestThatIsTooLarge(t *testing.T) {
	var taken []sinks.Item[string]
	url := serve(t, func(_ *http.Request, body string) int {
		var rows []sinks.Item[string]
		if json.Unmarshal([]byte(body), &rows) != nil || len(rows) > 2 {
			return http.StatusRequestEntityTooLarge
		}
		taken = append(taken, rows...)
		return http.StatusOK
	})
	outbox := outboxtest.New(t, sinks.Webhook[string](url, sinks.Batched(3)))
	require.Empty(t, outbox.Open().Publish(1, outbox.Add("a", "b", "c", "d")))
	require.Len(t, taken, 4)
	require.Equal(t, sinks.Item[string]{Key: outbox.Output.Checkpoint + "-1-1-3", Row: "d"}, taken[3])
}

func TestWebhookKeepsItsURLOutOfNamesAndErrors(t *testing.T) {
	url := serve(t, func(*http.Request, string) int { panic(http.ErrAbortHandler) })
	sink := sinks.Webhook[int](url + "/hunter2?key=hunter2")
	outbox := outboxtest.New(t, sink)
	_, err := outbox.Open().Try(1, outbox.Add(1))
	require.Error(t, err)
	require.NotContains(t, err.Error()+sink.Info().Name, "hunter2")
}

func TestSocketWritesLinesOfJSON(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	outbox := outboxtest.New(t, sinks.Socket[string](listener.Addr().String()))
	outbox.Open().Publish(1, outbox.Add("a"))
	conn, err := listener.Accept()
	require.NoError(t, err)
	defer conn.Close()
	line, err := bufio.NewReader(conn).ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, "\"a\"\n", line)
}
