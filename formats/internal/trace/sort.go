package trace

import (
	"sort"

	"github.com/aftertrace/aftertrace/formats/internal/arena"
)

// BreakTiesByCorrelation makes Sort use correlations in place of external ids. It keeps the order
// of a file whose external ids only repeated the correlations, after those ids have been replaced.
func (l *List) BreakTiesByCorrelation() { l.byCorrelation = true }

// Encloses reports whether another record, which starts no earlier, is nested in r.
func (r *Record) Encloses(later *Record) bool { return later.Start < r.End() && later.End() <= r.End() }

// before orders records for nesting.
func (l *List) before(a, b *Record) bool {
	if a.Start != b.Start {
		return a.Start < b.Start
	}
	if a.Dur != b.Dur {
		return a.Dur > b.Dur
	}
	if l.byCorrelation {
		return a.Correlation < b.Correlation
	}
	return a.ExternalID() < b.ExternalID()
}

// Sort orders refs by start. On a tie the longer record comes first, then the lower external id,
// and then the earlier in the file.
//
// Profilers write records nearly in order. This merge sort takes linear time on such input, where
// the standard library's sorts take n log n.
func (l *List) Sort(refs []Ref) {
	var spare []Ref
	l.mergeSort(refs, &spare)
}

func (l *List) mergeSort(refs []Ref, spare *[]Ref) {
	if len(refs) <= 24 {
		for i := 1; i < len(refs); i++ {
			for j := i; j > 0 && l.before(l.At(refs[j]), l.At(refs[j-1])); j-- {
				refs[j], refs[j-1] = refs[j-1], refs[j]
			}
		}
		return
	}
	mid := len(refs) / 2
	l.mergeSort(refs[:mid], spare)
	l.mergeSort(refs[mid:], spare)
	first := l.At(refs[mid])
	if !l.before(first, l.At(refs[mid-1])) {
		return
	}
	out := sort.Search(mid, func(i int) bool { return l.before(first, l.At(refs[i])) })
	*spare = arena.AppendAll(l.arena, (*spare)[:0], refs[out:mid])
	for left, right := *spare, mid; len(left) > 0; out++ {
		if right < len(refs) && l.before(l.At(refs[right]), l.At(left[0])) {
			refs[out] = refs[right]
			right++
		} else {
			refs[out] = left[0]
			left = left[1:]
		}
	}
}

// A Group collects some records of one list, which are then wanted in the order of Sort. It notices
// if they come in that order, as they mostly do, and so saves a second pass over them.
type Group struct {
	refs     []Ref
	last     *Record
	unsorted bool
}

// NewGroup returns a group with room for n records.
func (l *List) NewGroup(n int) Group { return Group{refs: arena.Make[Ref](l.arena, n)[:0]} }

// Add adds the record r, which is at ref in l.
func (g *Group) Add(l *List, ref Ref, r *Record) {
	if g.last != nil && r.Start <= g.last.Start && l.before(r, g.last) {
		g.unsorted = true
	}
	g.last = r
	if len(g.refs) == cap(g.refs) {
		g.refs = arena.Grow(l.arena, g.refs, 4)
	}
	g.refs = append(g.refs, ref)
}

// Sorted returns the records of each of some groups of l, in order.
func (l *List) Sorted(groups []Group) [][]Ref {
	sorted := make([][]Ref, len(groups))
	for i, g := range groups {
		if g.unsorted {
			l.Sort(g.refs)
		}
		sorted[i] = g.refs
	}
	return sorted
}

// ByTrack groups the records that keep accepts by their track, and sorts each group. tracks is the
// number of tracks.
func (l *List) ByTrack(tracks int, keep func(*Record) bool) [][]Ref {
	groups := make([]Group, tracks)
	for ref, r := range l.All() {
		if keep(r) {
			groups[r.Track()].Add(l, ref, r)
		}
	}
	return l.Sorted(groups)
}
