package trace

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSortEqualsAStableSort(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, n := range []int{0, 1, 24, 25, 1000, 3 * chunkSize} {
		for _, disorder := range []int{1, 30, 1 << 20} {
			var list, part List
			for i := range n {
				part.Add(Record{Start: int64(i/4 + rng.IntN(disorder)), Dur: rng.Int64N(2), value: rng.Int64N(2)})
				if rng.IntN(700) == 0 {
					list.Join(&part) // leaves a chunk that is not full
				}
			}
			list.Join(&part)
			var want []Ref
			for ref := range list.All() {
				want = append(want, ref)
			}
			slices.SortStableFunc(want, func(i, j Ref) int {
				a, b := list.At(i), list.At(j)
				return cmp.Or(
					cmp.Compare(a.Start, b.Start),
					cmp.Compare(b.Dur, a.Dur),
					cmp.Compare(a.ExternalID(), b.ExternalID()),
				)
			})
			if got := list.ByTrack(1, func(*Record) bool { return true })[0]; len(got) != n ||
				!slices.Equal(got, want) {
				t.Errorf("%d records with disorder %d are out of order", n, disorder)
			}
		}
	}
}

func TestIDMapEqualsAMap(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	const n = 20_000
	for _, spread := range []int64{10, n, 100 * n, 1000 * n, 1 << 62} {
		var m IDMap[int]
		type rankedID struct {
			rank uint32
			id   int64
		}
		plain := map[rankedID]int{}
		draw := func() rankedID { return rankedID{rng.Uint32N(2), rng.Int64N(spread) - spread/2} }
		for i := range n {
			if key := draw(); m.Find(key.rank, key.id) != plain[key] {
				t.Fatalf("spread %d: %v is wrong", spread, key)
			}
			key := draw()
			*m.Slot(key.rank, key.id) += i
			plain[key] += i
		}
		for key, want := range plain {
			if got := m.Find(key.rank, key.id); got != want {
				t.Fatalf("spread %d: %v is %d, want %d", spread, key, got, want)
			}
		}
		if len(m.pages) > n/10 || spread <= n && m.scattered != nil {
			t.Errorf("spread %d: %d pages, and scattered ids: %v", spread, len(m.pages), m.scattered != nil)
		}
	}
}
