package receivers_test

import (
	"time"

	"github.com/weirstream/weir/driver"
	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/receivers"
	"github.com/weirstream/weir/sinks"
)

func ExampleHTTP() {
	type Order struct {
		ID    string
		Cents int64
	}
	driver.Main("orders", func(job *dstream.Job, _ struct{}) error {
		orders := dstream.Read(job, receivers.HTTP("127.0.0.1:8080", formats.JSON[Order]()))
		orders.WriteTo(sinks.JSONLines[Order]("orders"))
		return nil
	})
}

func ExampleGenerate() {
	driver.Main("ids", func(job *dstream.Job, _ struct{}) error {
		ids := receivers.Generate("ids", func(i int64) int64 { return i }, receivers.Rate(1000), receivers.Limit(1e6))
		dstream.Read(job, ids).Print()
		return nil
	})
}

func ExampleFiles() {
	driver.Main("orders", func(job *dstream.Job, _ struct{}) error {
		type Order struct {
			ID     int `csv:"order no"`
			Placed time.Time
			Amount float64
			Note   string `csv:",optional"`
		}

		orders := dstream.Read(job, receivers.Files("exports/*.csv", formats.CSV[Order](formats.DayFirst())))
		orders.Print()
		return nil
	})
}
