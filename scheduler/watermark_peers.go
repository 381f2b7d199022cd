package scheduler

import "math"

// Meet tells w of another source that an operator combines it with. As with the partitions of one
// source, w then does not hold that operator back while it is idle, nor run far ahead in a backlog.
func (w *Watermark) Meet(peer *Watermark) { w.peers = append(w.peers, peer) }

// quiet reports whether the whole source has had no rows and no lag for the idle time.
func (w *Watermark) quiet() bool { return !w.now.IsZero() && w.now.Sub(w.activeAt) >= w.policy.Idle }

// follow brings a quiet source up to the slowest of its active peers or, if none is active, the fastest.
func (w *Watermark) follow() {
	if !w.quiet() {
		return
	}
	slowest, fastest := int64(math.MaxInt64), int64(noTime)
	for _, peer := range w.peers {
		fastest = max(fastest, peer.value)
		if !peer.quiet() {
			slowest = min(slowest, peer.value)
		}
	}
	w.value = max(w.value, min(slowest, fastest))
}

// rearguard returns the time of the slowest partition that can catch up, here or in a peer that is
// being read, or [math.MaxInt64] if there is none.
func (w *Watermark) rearguard() int64 {
	slowest := w.slowestLagging()
	for _, peer := range w.peers {
		if peer.moving && w.now.Sub(peer.now) < w.policy.Idle {
			slowest = min(slowest, peer.slowestLagging())
		}
	}
	return slowest
}

func (w *Watermark) slowestLagging() int64 {
	slowest := int64(math.MaxInt64)
	for _, p := range w.partitions {
		if p.lagging && !p.stuck && p.newest != noTime {
			slowest = min(slowest, p.newest)
		}
	}
	return slowest
}
