package summarize

import (
	"math/bits"
	"slices"

	"github.com/aftertrace/aftertrace/formats/internal/arena"
	"github.com/aftertrace/aftertrace/formats/summary"
)

// describe returns the Times of durations, which it reorders.
func describe(durations []int64) summary.Times { return describeIn(nil, durations) }

// describeIn is describe for durations that lie in an arena.
func describeIn(a *arena.Arena, durations []int64) (t summary.Times) {
	n := len(durations)
	if n == 0 {
		return t
	}
	for piece := range arena.Pieces(a, durations) {
		for _, d := range piece {
			t.Total += d
			t.Max = max(t.Max, d)
		}
	}
	median, p99 := (n-1)/2, n-1-n/100
	t.Median = nth(a, durations, median)
	t.P99 = nth(a, durations[median:], p99-median)
	return t
}

// nth returns what sorting would put at v[k], and leaves nothing smaller after it.
// Sorting every kernel's durations would take as long as the rest of the summary.
func nth(a *arena.Arena, v []int64, k int) int64 {
	// Input that defeats the pivots runs out of rounds, and is sorted.
	for rounds := 2 * bits.Len(uint(len(v))); len(v) > 16 && rounds > 0; rounds-- {
		first, middle, last := v[0], v[len(v)/2], v[len(v)-1]
		pivot := max(min(first, middle), min(max(first, middle), last))
		smaller := moveBelow(a, v, pivot)
		if k < smaller {
			v = v[:smaller]
			continue
		}
		if smaller == 0 { // the pivot is the least value, so its copies are set aside in their place
			smaller = moveBelow(a, v, pivot+1)
			if k < smaller {
				return pivot
			}
		}
		v, k = v[smaller:], k-smaller
	}
	slices.Sort(v)
	return v[k]
}

// moveBelow moves the values below limit to the front, and counts them. It
// always swaps, because a branch on random durations is mispredicted half the time.
func moveBelow(a *arena.Arena, v []int64, limit int64) (n int) {
	for piece := range arena.Pieces(a, v) {
		n = movePiece(piece, v, n, limit)
	}
	return n
}

func movePiece(piece, all []int64, n int, limit int64) int {
	for i, x := range piece {
		piece[i], all[n] = all[n], x
		step := 0
		if x < limit {
			step = 1
		}
		n += step
	}
	return n
}
