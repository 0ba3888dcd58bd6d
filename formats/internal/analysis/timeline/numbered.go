package timeline

import (
	"maps"
	"slices"

	"github.com/aftertrace/aftertrace/formats/internal/arena"
	"github.com/aftertrace/aftertrace/formats/internal/trace"
	"github.com/aftertrace/aftertrace/internal/producer/steps"
)

// mostCandidates bounds the series of ranges that are held against all launches.
const mostCandidates = 16

// numberedSteps returns the steps that a program marks in its own words, such as "iteration 12".
// They are ranges whose name repeats with a rising number, and which hold most of the launches.
// If several series qualify, the one that holds the most is the outermost, and wins.
func (l *Timeline) numberedSteps() (best []steps.Step) {
	calls := &l.Launches
	if calls.Len() == 0 {
		calls = &l.Operators
	}
	mostHeld, tried := 0, 0
	for _, series := range l.rangesByPattern() {
		l.Operators.Sort(series)
		if tried == mostCandidates || !l.countsUp(series) {
			continue
		}
		tried++
		found := make([]steps.Step, len(series))
		for i, ref := range series {
			found[i] = l.locate(steps.Numbered(), l.Operators.At(ref))
		}
		held, all := l.countHeld(found, calls), calls.Len()
		if calls == &l.Operators { // A range does not count as holding itself.
			held, all = held-len(found), all-len(found)
		}
		if 2*held > all && held > mostHeld {
			best, mostHeld = found, held
		}
	}
	return best
}

// rangesByPattern groups the host's ranges whose names differ only in their numbers. The groups
// are in order of pattern, so that the order of events in the file does not matter.
func (l *Timeline) rangesByPattern() (groups [][]trace.Ref) {
	const notACandidate = -1
	numbers := map[string]int{}          // of the groups, from 1
	groupOf := make([]int, len(l.Names)) // 0 until the name has been looked at
	for ref, r := range l.Operators.All() {
		// Only Kineto tells a program's own ranges from operators.
		if r.Kind() != trace.Annotation && l.Header.Kineto {
			continue
		}
		if groupOf[r.Name] == 0 {
			groupOf[r.Name] = notACandidate
			if pattern, ok := steps.Pattern(l.Names[r.Name]); ok {
				if numbers[pattern] == 0 {
					groups = append(groups, nil)
					numbers[pattern] = len(groups)
				}
				groupOf[r.Name] = numbers[pattern]
			}
		}
		if n := groupOf[r.Name]; n != notACandidate {
			groups[n-1] = arena.Append(l.Arena, groups[n-1], ref)
		}
	}
	sorted := make([][]trace.Ref, 0, len(groups))
	for _, pattern := range slices.Sorted(maps.Keys(numbers)) {
		sorted = append(sorted, groups[numbers[pattern]-1])
	}
	return sorted
}

// countsUp reports whether the ranges, which are in order of start, count upwards on every thread.
func (l *Timeline) countsUp(series []trace.Ref) bool {
	names := map[uint32][]string{} // by track
	for _, ref := range series {
		r := l.Operators.At(ref)
		names[r.Track()] = append(names[r.Track()], l.Names[r.Name])
	}
	for _, onThread := range names {
		if !steps.CountsUp(onThread) {
			return false
		}
	}
	return true
}

// countHeld counts the calls that start while one of the ranges is open on any thread of their rank.
func (l *Timeline) countHeld(ranges []steps.Step, calls *trace.List) (held int) {
	calendar := whileOpen(ranges)
	for _, call := range calls.All() {
		if calendar.At(l.Rank(call), call.Start) != Outside {
			held++
		}
	}
	return held
}
