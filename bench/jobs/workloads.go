package main

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/receivers"
)

func input[T any](job *dstream.Job, cfg config, format formats.Format[T]) dstream.DStream[T] {
	return dstream.Read(job, receivers.Files(filepath.Join(cfg.Data, "in"), format, receivers.MaxFilesPerBatch(4)))
}

func wordcount(job *dstream.Job, cfg config) {
	words := dstream.FlatMapInto(input(job, cfg, formats.Lines()), func(words []string, line string) []string {
		for word := range strings.SplitSeq(line, " ") {
			words = append(words, word)
		}
		return words
	})
	dstream.RunningCountByValue(words).WriteTo(sample(cfg.Result, endingIn("z")))
}

type adEvent struct {
	Ad     string `json:"ad_id"`
	Type   string `json:"event_type"`
	Millis int64  `json:"event_time"`
}

type campaignWindow struct {
	Campaign string
	Start    int64
}

func ysb(job *dstream.Job, cfg config) {
	campaigns := receivers.FileTable(job, "campaigns", filepath.Join(cfg.Data, "ads.csv"), formats.Lines(), func(line string) dstream.Pair[string, string] {
		return dstream.KV(field(line, ",", 0), field(line, ",", 1))
	})
	views := dstream.Filter(input(job, cfg, formats.JSON[adEvent]()), func(e adEvent) bool { return e.Type == "view" })
	windows := dstream.Lookup(views, campaigns, func(e adEvent) string { return e.Ad },
		func(e adEvent, campaign string, _ bool) campaignWindow {
			return campaignWindow{campaign, e.Millis / 10_000 * 10_000}
		})
	dstream.RunningCountByValue(windows).WriteTo(sample(cfg.Result, func(w campaignWindow) (string, bool) {
		return fmt.Sprintf("%s@%d", w.Campaign, w.Start), true
	}))
}

func hyracks(job *dstream.Job, cfg config) {
	customer := formats.StringFunc(func(line string) (dstream.Pair[int64, string], error) {
		key, err := strconv.ParseInt(field(line, "|", 0), 10, 64)
		return dstream.KV(key, field(line, "|", 6)), err
	})
	segments := receivers.FileTable(job, "segments", filepath.Join(cfg.Data, "customer.tbl"), customer,
		func(c dstream.Pair[int64, string]) dstream.Pair[int64, string] { return c })
	customers := input(job, cfg, formats.StringFunc(func(order string) (int64, error) {
		return strconv.ParseInt(field(order, "|", 1), 10, 64)
	}))
	ordered := dstream.Lookup(customers, segments, func(customer int64) int64 { return customer },
		func(_ int64, segment string, _ bool) string { return segment })
	dstream.RunningCountByValue(ordered).WriteTo(sample(cfg.Result, endingIn("")))
}

func bigstate(job *dstream.Job, cfg config) {
	payments := input(job, cfg, formats.StringFunc(func(line string) (dstream.Pair[string, int64], error) {
		user, text, _ := strings.Cut(line, ",")
		amount, err := strconv.Atoi(text)
		return dstream.KV(user, int64(amount)), err
	}))
	dstream.RunningReduceByKey(payments, dstream.Sum).WriteTo(sample(cfg.Result, func(user string) (string, bool) {
		return user, strings.HasSuffix(user, "000")
	}))
}

func endingIn(suffix string) func(string) (string, bool) {
	return func(key string) (string, bool) { return key, strings.HasSuffix(key, suffix) }
}

// field returns one of the fields that a separator divides a line into.
func field(line string, separator string, index int) string {
	for range index {
		_, line, _ = strings.Cut(line, separator)
	}
	line, _, _ = strings.Cut(line, separator)
	return line
}
