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

// ByTrack groups the records that keep accepts by their track, and sorts each group. tracks is the
// number of tracks.
func (l *List) ByTrack(tracks int, keep func(*Record) bool) [][]Ref {
	groups := make([][]Ref, tracks)
	for ref, r := range l.All() {
		if keep(r) {
			groups[r.Track()] = arena.Append(l.arena, groups[r.Track()], ref)
		}
	}
	for _, refs := range groups {
		l.Sort(refs)
	}
	return groups
}
