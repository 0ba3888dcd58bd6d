package summary

import (
	"math"

	"github.com/aftertrace/aftertrace/internal/trace"
)

// A window encloses some records. It is empty while start is above end.
type window struct{ start, end int64 }

func emptyWindow() window { return window{math.MaxInt64, math.MinInt64} }

// include widens the window. Early Kineto wrote some events at time 0, which would stretch it back to 1970.
func (w *window) include(r *trace.Record) {
	if r.Start != 0 || r.Dur != 0 {
		w.start, w.end = min(w.start, r.Start), max(w.end, r.End())
	}
}

func (w window) empty() bool { return w.start > w.end }

func (w window) length() int64 {
	if w.empty() {
		return 0
	}
	return w.end - w.start
}

func (w window) union(other window) window {
	return window{min(w.start, other.start), max(w.end, other.end)}
}

func (w window) overlaps(other window) bool {
	return max(w.start, other.start) <= min(w.end, other.end)
}

// gap is the time between two windows, and 0 if they overlap or either is empty.
func (w window) gap(other window) int64 {
	if w.empty() || other.empty() || w.overlaps(other) {
		return 0
	}
	return max(w.start, other.start) - min(w.end, other.end)
}
