package main

import (
	"cmp"
	"path/filepath"
	"strconv"
	"time"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/receivers"
)

// The Nexmark queries. bench/jvm/FlinkNexmark.java has each in SQL.

type person struct {
	ID                int64
	Name, City, State string
	Millis            int64
}

type auction struct{ ID, Seller, Category, Millis, Expires int64 }

type bid struct {
	Auction, Bidder, Price, Millis int64
	Extra                          string
}

type none = struct{}

func read[T any](job *dstream.Job, cfg config, table string) dstream.DStream[T] {
	return dstream.Read(job, receivers.Files(filepath.Join(cfg.Data, "in", table), formats.JSON[T]()))
}

func readTimed[T any](job *dstream.Job, cfg config, table string, millis func(T) int64) dstream.DStream[T] {
	return dstream.WithEventTime(read[T](job, cfg, table), dstream.MaxDelay(time.Second), func(row T) time.Time {
		return time.UnixMilli(millis(row))
	})
}

func timedBids(job *dstream.Job, cfg config) dstream.DStream[bid] {
	return readTimed(job, cfg, "bid", func(b bid) int64 { return b.Millis })
}

// convertCurrency is query 1.
func convertCurrency(job *dstream.Job, cfg config) {
	dstream.Map(read[bid](job, cfg, "bid"), func(b bid) bid {
		b.Price = b.Price * 908 / 1000
		return b
	}).WriteTo(digest(cfg.Result, func(b bid) int64 { return hash(b.Auction, b.Bidder, b.Price, b.Millis, length(b.Extra)) }))
}

// selectBids is query 2.
func selectBids(job *dstream.Job, cfg config) {
	type offer struct{ Auction, Price int64 }
	dstream.Filter(read[offer](job, cfg, "bid"), func(b offer) bool { return b.Auction%123 == 0 }).
		WriteTo(digest(cfg.Result, func(b offer) int64 { return hash(b.Auction, b.Price) }))
}

// localItems is query 3: who in three states is selling in one category.
func localItems(job *dstream.Job, cfg config) {
	people := dstream.Filter(read[person](job, cfg, "person"), func(p person) bool { return p.State == "OR" || p.State == "ID" || p.State == "CA" })
	auctions := dstream.Filter(read[auction](job, cfg, "auction"), func(a auction) bool { return a.Category == 10 })
	dstream.RunningJoin(
		dstream.KeyBy(people, func(p person) int64 { return p.ID }),
		dstream.Map(auctions, func(a auction) dstream.Pair[int64, int64] { return dstream.KV(a.Seller, a.ID) }),
		dstream.Forever,
	).WriteTo(digest(cfg.Result, func(row dstream.Pair[int64, dstream.Joined[person, int64]]) int64 {
		p := row.Value.Left
		return hash(length(p.Name), length(p.City), length(p.State), row.Value.Right)
	}))
}

// averagePrice is query 4: the average, by category, of each auction's highest valid bid so far.
func averagePrice(job *dstream.Job, cfg config) {
	type offer struct{ Price, Millis int64 }
	type total struct{ Sum, Auctions int64 }
	joined := dstream.RunningJoin(
		dstream.KeyBy(read[auction](job, cfg, "auction"), func(a auction) int64 { return a.ID }),
		dstream.Map(read[bid](job, cfg, "bid"), func(b bid) dstream.Pair[int64, offer] { return dstream.KV(b.Auction, offer{b.Price, b.Millis}) }),
		dstream.Forever,
	)
	type match = dstream.Joined[auction, offer]
	valid := dstream.Filter(joined, func(row dstream.Pair[int64, match]) bool {
		a, b := row.Value.Left, row.Value.Right
		return a.Millis <= b.Millis && b.Millis <= a.Expires
	})
	best := dstream.ReduceByKey(valid, func(a, b match) match {
		a.Right.Price = max(a.Right.Price, b.Right.Price)
		return a
	})
	raises := dstream.ProcessByKey(best, dstream.ProcessSpec{}, func(k *dstream.Keyed[int64, int64, dstream.Pair[int64, total]], m match) error {
		if price, known := k.Get(); !known {
			k.Emit(dstream.KV(m.Left.Category, total{m.Right.Price, 1}))
			k.Set(m.Right.Price)
		} else if m.Right.Price > price {
			k.Emit(dstream.KV(m.Left.Category, total{m.Right.Price - price, 0}))
			k.Set(m.Right.Price)
		}
		return nil
	}, nil)
	totals := dstream.RunningReduceByKey(raises, func(a, b total) total { return total{a.Sum + b.Sum, a.Auctions + b.Auctions} })
	dstream.MapValues(totals, func(t total) int64 { return t.Sum / t.Auctions }).
		WriteTo(sample(cfg.Result, func(category int64) (string, bool) { return strconv.FormatInt(category, 10), true }))
}

// hotItems is query 5: every 2 s, the auction with the most bids in the last 10 s.
func hotItems(job *dstream.Job, cfg config) {
	type count = dstream.Windowed[int64, int64]
	type score struct{ Auction, Bids int64 }
	bids := dstream.Map(timedBids(job, cfg), func(b bid) dstream.Pair[int64, none] { return dstream.KV(b.Auction, none{}) })
	scores := dstream.Map(dstream.CountPerWindow(bids, dstream.Sliding(10*time.Second, 2*time.Second)), func(c count) dstream.Pair[int64, score] {
		return dstream.KV(c.Start.UnixMilli(), score{c.Key, c.Value})
	})
	dstream.ReducePerWindow(scores, dstream.Tumbling(2*time.Second), func(a, b score) score {
		if cmp.Or(cmp.Compare(b.Bids, a.Bids), cmp.Compare(a.Auction, b.Auction)) > 0 {
			return b
		}
		return a
	}).WriteTo(digest(cfg.Result, func(w dstream.Windowed[int64, score]) int64 { return hash(w.Key, w.Value.Auction, w.Value.Bids) }))
}

// highestBid is query 7: the highest bid of each 10 s.
func highestBid(job *dstream.Job, cfg config) {
	bids := dstream.KeyBy(timedBids(job, cfg), func(bid) none { return none{} })
	dstream.ReducePerWindow(bids, dstream.Tumbling(10*time.Second), func(a, b bid) bid {
		if b.Price >= a.Price && cmp.Or(cmp.Compare(b.Price, a.Price), cmp.Compare(a.Auction, b.Auction), cmp.Compare(a.Bidder, b.Bidder)) > 0 {
			return b
		}
		return a
	}).WriteTo(digest(cfg.Result, func(w dstream.Windowed[none, bid]) int64 {
		return hash(w.Start.UnixMilli(), w.Value.Auction, w.Value.Bidder, w.Value.Price)
	}))
}

// newSellers is query 8: people who opened an auction in the same 10 s in which they joined.
func newSellers(job *dstream.Job, cfg config) {
	type activity struct {
		Name string
		Sold bool
	}
	type row = dstream.Pair[int64, activity]
	joined := dstream.Map(readTimed(job, cfg, "person", func(p person) int64 { return p.Millis }),
		func(p person) row { return dstream.KV(p.ID, activity{Name: p.Name}) })
	sold := dstream.Map(readTimed(job, cfg, "auction", func(a auction) int64 { return a.Millis }),
		func(a auction) row { return dstream.KV(a.Seller, activity{Sold: true}) })
	windows := dstream.ReducePerWindow(dstream.Union(joined, sold), dstream.Tumbling(10*time.Second), func(a, b activity) activity {
		return activity{cmp.Or(a.Name, b.Name), a.Sold || b.Sold}
	})
	dstream.Filter(windows, func(w dstream.Windowed[int64, activity]) bool { return w.Value.Name != "" && w.Value.Sold }).
		WriteTo(digest(cfg.Result, func(w dstream.Windowed[int64, activity]) int64 {
			return hash(w.Key, length(w.Value.Name), w.Start.UnixMilli())
		}))
}

// bidderSessions is query 11: how many bids each bidder made in each session.
func bidderSessions(job *dstream.Job, cfg config) {
	bids := dstream.Map(timedBids(job, cfg), func(b bid) dstream.Pair[int64, none] { return dstream.KV(b.Bidder, none{}) })
	dstream.CountPerWindow(bids, dstream.Sessions(10_001*time.Millisecond)).
		WriteTo(digest(cfg.Result, func(w dstream.Windowed[int64, int64]) int64 {
			return hash(w.Key, w.Value, w.Start.UnixMilli(), w.End.UnixMilli())
		}))
}
