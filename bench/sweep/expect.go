package main

import (
	"sort"
	"strings"
	"time"
)

// expected works out, without the engine, the total that a case prints. It reports false for a case
// whose total depends on where the batches are cut. What a case writes is checked by reading it.
func expected(cfg config) (int64, bool) {
	switch cfg.Case {
	case "Map", "MapPartitions", "MapRecords", "MapAsync", "Lookup", "Repartition", "Join", "Distinct", "SortBy", "MapWithState":
		return cfg.Rows, true
	case "FlatMap":
		return 2 * cfg.Rows, true
	case "Filter":
		return sumByKey(cfg, func(key int64, rows []int64) int { return len(rows) * int(1-key%2) }), true
	case "RunningJoin":
		return sumByKey(cfg, func(key int64, rows []int64) int {
			if key >= cfg.Rows { // others has no such key
				return 0
			}
			return len(rows)
		}), true
	case "Tumbling", "TopPerWindow":
		return sumByKey(cfg, func(_ int64, rows []int64) int { return windows(rows, cfg.Window, cfg.Window) }), true
	case "Sliding":
		return sumByKey(cfg, func(_ int64, rows []int64) int { return windows(rows, cfg.Window, slide) }), true
	case "Sessions":
		return sumByKey(cfg, func(_ int64, rows []int64) int { return sessions(rows, cfg.Window/10) }), true
	case "JoinWithin":
		return sumByKey(cfg, func(_ int64, rows []int64) int { return matches(rows, cfg.Window) }), true
	}
	return cfg.Rows, strings.HasPrefix(cfg.Case, "read-")
}

// sumByKey adds up results, which is given the indexes of each key's pairs in order.
func sumByKey(cfg config, results func(key int64, rows []int64) int) (sum int64) {
	byKey := make([][]int64, cfg.Keys)
	for i := range cfg.Rows {
		key := scatter("pairs", i) % cfg.Keys
		byKey[key] = append(byKey[key], i)
	}
	for key, rows := range byKey {
		sum += int64(results(int64(key), rows))
	}
	return sum
}

func windows(rows []int64, size, slide time.Duration) int {
	starts := map[time.Duration]bool{}
	for _, i := range rows {
		for start := eventTime(i).Truncate(slide); start+size > eventTime(i); start -= slide {
			starts[start] = true
		}
	}
	return len(starts)
}

func sessions(rows []int64, gap time.Duration) (n int) {
	for j, i := range rows {
		if j == 0 || eventTime(i)-eventTime(rows[j-1]) >= gap {
			n++
		}
	}
	return n
}

// matches counts, for every tenth pair, the rows up to a window before it.
func matches(rows []int64, window time.Duration) (n int) {
	for j, i := range rows {
		if i%10 == 0 {
			n += j + 1 - sort.Search(j, func(k int) bool { return eventTime(i)-eventTime(rows[k]) <= window })
		}
	}
	return n
}
