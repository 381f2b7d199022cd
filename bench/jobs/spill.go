package main

import (
	"fmt"
	"strings"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/receivers"
)

// spill keeps 1 GiB of state, two million keys of 512 bytes, and visits each key twice in a scattered
// order. It prints (1, 2097152) and (2, 2097152) in the end: every key was seen with each count once.
func spill(job *dstream.Job, _ config) {
	const keys, stride = 1 << 21, 1_000_003
	type profile struct {
		Visits int64
		Text   string
	}
	padding := strings.Repeat("x", 504)
	visits := dstream.Read(job, receivers.Generate("visits", func(i int64) dstream.Pair[int64, profile] {
		return dstream.KV(i*stride%keys, profile{1, fmt.Sprintf("%08d%s", i, padding)})
	}, receivers.Limit(2*keys)))
	profiles := dstream.RunningReduceByKey(visits, func(a, b profile) profile { return profile{a.Visits + b.Visits, b.Text} })
	dstream.RunningCountByValue(dstream.Map(profiles, func(p dstream.Pair[int64, profile]) int64 { return p.Value.Visits })).Print()
}
