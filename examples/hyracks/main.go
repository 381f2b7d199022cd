// Hyracks counts orders for each market segment. It joins two streams, TPC-H's customers and orders,
// in whatever order their rows arrive.
//
//	go run ./examples/hyracks
//	go run ./examples/hyracks --customers customer.tbl --orders orders.tbl --drain
package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/weirstream/weir/driver"
	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/examples/internal/spec"
	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/receivers"
)

type config struct {
	Customers []spec.Input `help:"rows of customer.tbl: a file, folder, -, tcp://, http:// or kafka:// address; by default, generated data"`
	Orders    []spec.Input `help:"rows of orders.tbl, likewise"`
	spec.Common
}

// Both tables are keyed by customer. Of a customer only the segment matters, and of an order nothing more.
type (
	customer = dstream.Pair[int64, string]
	order    = dstream.Pair[int64, struct{}]
	match    = dstream.Pair[int64, dstream.Joined[string, struct{}]]
)

type count struct {
	Segment string `json:"segment"`
	Count   int64  `json:"count"`
}

var segments = []string{"AUTOMOBILE", "BUILDING", "FURNITURE", "HOUSEHOLD", "MACHINERY"}

func main() { driver.Main("hyracks", build) }

func build(job *dstream.Job, cfg config) error {
	if (len(cfg.Customers) == 0) != (len(cfg.Orders) == 0) {
		return errors.New("give both --customers and --orders, or neither")
	}
	customers := spec.Read(job, cfg.Customers, cfg.Token, formats.StringFunc(parseCustomer),
		receivers.Generate("customers", sampleCustomer, receivers.Rate(2), receivers.Limit(sampleCustomers)))
	orders := spec.Read(job, cfg.Orders, cfg.Token, formats.StringFunc(parseOrder),
		receivers.Generate("orders", sampleOrder, receivers.Rate(10)))

	matches := dstream.RunningJoin(customers, orders, dstream.Forever).Named("join")
	sold := dstream.Map(matches, func(m match) string { return m.Value.Left })
	totals := dstream.RunningCountByValue(sold).Named("counts").PartitionBy(dstream.KnownKeys(segments...))
	counts := dstream.Map(totals, func(p dstream.Pair[string, int64]) count { return count{p.Key, p.Value} })
	counts.WriteTo(spec.Sink[count](cfg.Output))
	return nil
}

func parseCustomer(line string) (c customer, err error) {
	if c.Key, err = customerKey(line, 0); err == nil {
		c.Value, err = column(line, 6)
	}
	return c, err
}

func parseOrder(line string) (o order, err error) {
	o.Key, err = customerKey(line, 1)
	return o, err
}

func customerKey(line string, index int) (int64, error) {
	text, err := column(line, index)
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(text, 10, 64)
}

// column returns a value of a row whose values are separated by bars, counting from 0.
func column(line string, index int) (string, error) {
	for range index {
		_, line, _ = strings.Cut(line, "|")
	}
	value, _, _ := strings.Cut(line, "|")
	if value == "" {
		return "", fmt.Errorf("the row has no value in column %d", index+1)
	}
	return value, nil
}

const sampleCustomers = 20

func sampleCustomer(i int64) customer { return dstream.KV(i, segments[i%int64(len(segments))]) }
func sampleOrder(i int64) order       { return order{Key: i * 7 % sampleCustomers} }
