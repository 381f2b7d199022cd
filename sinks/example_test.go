package sinks_test

import (
	"context"
	"fmt"
	"time"

	"github.com/weirstream/weir/driver"
	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/receivers"
	"github.com/weirstream/weir/sinks"
)

func ExampleCSV() {
	type Sale struct {
		At     time.Time
		Region string
		Amount float64
	}
	driver.Main("sales", func(job *dstream.Job, _ struct{}) error {
		files := sinks.CSV[Sale]("sales").
			RollAge(time.Minute).
			ByTime("date=2006-01-02", func(s Sale) time.Time { return s.At }).
			ByField("region", func(s Sale) string { return s.Region })
		// sales/date=2026-01-31/region=EU/CHECKPOINT-OUTPUT-000000000042.csv

		dstream.Read(job, receivers.Stdin(formats.JSON[Sale]())).WriteTo(files)
		return nil
	})
}

func ExampleFunc() {
	type Alert struct{ Text string }
	page := func(_ context.Context, rows []sinks.Item[Alert]) error {
		_, err := fmt.Println(rows)
		return err
	}
	driver.Main("alerts", func(job *dstream.Job, _ struct{}) error {
		alerts := sinks.Func("alerts", func(ctx context.Context, rows []sinks.Item[Alert]) error {
			return page(ctx, rows) // each has a Key and a Row
		})
		dstream.Read(job, receivers.Stdin(formats.JSON[Alert]())).WriteTo(alerts)
		return nil
	})
}
