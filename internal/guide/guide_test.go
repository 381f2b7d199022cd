// Package guide_test runs the code that docs/guide.md shows.
package guide_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/rdd"
	"github.com/weirstream/weir/receivers"
	"github.com/weirstream/weir/sinks"
	"github.com/weirstream/weir/sketch"
	"github.com/weirstream/weir/streamtest"
)

type view struct {
	Page   string  `json:"page"`
	User   string  `json:"user"`
	Millis float64 `json:"millis"`
}

type count = dstream.Pair[string, int64]

func pageOf(v view) string { return v.Page }

func build(job *dstream.Job) error {
	views := dstream.Read(job, receivers.Files("logs", formats.JSON[view]())).Named("views")
	counts := dstream.CountByValueAndWindow(dstream.Map(views, pageOf), time.Minute, 10*time.Second)
	counts.Named("counts").WriteTo(sinks.JSONLines[count]("counts"))
	return nil
}

func TestViewsAreCountedAcrossACrash(t *testing.T) {
	views, counts := streamtest.NewInput[view]("views"), streamtest.NewOutput[count]("counts")
	job := streamtest.Start(t, build, views, counts, streamtest.Executors(2))

	views.Add(view{Page: "/"}, view{Page: "/"})
	job.Step()
	require.Nil(t, counts.Last(), "no window has ended")

	job.Crash()
	job.Advance(9 * time.Second)
	require.Equal(t, []count{{Key: "/", Value: 2}}, counts.Last())
}

func topTen(counts dstream.DStream[count]) dstream.DStream[count] {
	return dstream.Transform(counts, func(batch rdd.RDD[count]) rdd.RDD[count] {
		return rdd.Top(batch, 10, func(a, b count) int { return cmp.Compare(a.Value, b.Value) })
	})
}

type stats struct {
	Latency sketch.Quantiles
	Users   sketch.Distinct
}

func (s stats) add(v view) stats {
	s.Latency.Add(v.Millis)
	s.Users.Add(v.User)
	return s
}

func (s stats) merge(other stats) stats {
	s.Latency.Merge(other.Latency)
	s.Users.Merge(other.Users)
	return s
}

func hourlyStats(views dstream.DStream[view]) dstream.DStream[dstream.Pair[string, stats]] {
	first := func(v view) stats { return stats{}.add(v) }
	perBatch := dstream.CombineByKey(dstream.KeyBy(views, pageOf), first, stats.add, stats.merge)
	return dstream.ReduceByKeyAndWindow(perBatch, stats.merge, time.Hour, time.Minute)
}

func sections(job *dstream.Job, views dstream.DStream[view]) dstream.DStream[string] {
	table := dstream.NewTable(job, "sections", func(_ context.Context, put func(page, section string)) error {
		put("/", "home") // or each row of a query
		return nil
	}).Refresh(5 * time.Minute)
	return dstream.Lookup(views, table, pageOf, func(_ view, section string, _ bool) string {
		return cmp.Or(section, "other")
	})
}

func validate(views dstream.DStream[view]) dstream.DStream[view] {
	return dstream.TryMap(views, func(ctx context.Context, v view) (view, error) {
		if v.User == "" {
			dstream.Counter("anonymous").Add(ctx, 1)
		}
		if v.Millis < 0 {
			return v, errors.New("the duration is negative")
		}
		return v, nil
	}).OnError(dstream.SetAside)
}

func isKnown(views dstream.DStream[view], service string) dstream.DStream[bool] {
	spec := dstream.AsyncSpec{Concurrency: 32, Timeout: 2 * time.Second}
	return dstream.MapAsync(views, spec, func(ctx context.Context, v view) (bool, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodHead, service+"?user="+url.QueryEscape(v.User), nil)
		if err != nil {
			return false, dstream.Permanent(err)
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return false, err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK && response.StatusCode != http.StatusNotFound {
			return false, fmt.Errorf("the service answered %s", response.Status)
		}
		return response.StatusCode == http.StatusOK, nil
	})
}

func TestSnippetsDoWhatTheGuideSays(t *testing.T) {
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("user") != "a&b" {
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	defer service.Close()
	in, top := streamtest.NewInput[view]("in"), streamtest.NewOutput[count]("top")
	known, hourly := streamtest.NewOutput[bool]("known"), streamtest.NewOutput[dstream.Pair[string, stats]]("hourly")
	job := streamtest.Start(t, func(job *dstream.Job) error {
		views := validate(in.Stream(job))
		top.Capture(topTen(dstream.CountByValue(sections(job, views))))
		known.Capture(isKnown(views, service.URL))
		hourly.Capture(hourlyStats(views))
		return nil
	})
	in.Add(view{"/", "a&b", 5}, view{"/x", "", 7}, view{"/", "c", -1}, view{"/", "c", 9})
	job.Advance(time.Minute)
	require.Equal(t, []count{{Key: "home", Value: 2}, {Key: "other", Value: 1}}, top.Rows())
	require.Equal(t, []bool{true, false, false}, known.Rows())
	require.Len(t, hourly.Rows(), 2)
	require.Len(t, job.DeadLetters(), 1)
	require.EqualValues(t, 1, job.Counter("anonymous"))
}
