package annotations

import (
	"math"
	"slices"

	"github.com/aftertrace/aftertrace/formats/internal/analysis/timeline"
	"github.com/aftertrace/aftertrace/formats/internal/arena"
)

// openSets numbers the sets of annotations that are open at some moment, by their names. Each
// piece of work is then added to one set, however many annotations lie around its launch.
type openSets struct {
	sets    []openSet
	numbers map[setKey]int32
	// isTransparentName reports whether a thread with only this annotation open counts as having none.
	isTransparentName func(name int32) bool
}

// A setKey is a set with one more name than its parent, which is timeline.Outside if it is empty.
type setKey struct{ parent, name int32 }

type openSet struct {
	setKey
	isTransparent bool // All its names are.
	ns            int64
}

// mostOpen bounds the time that ranges take which a program opens and never closes.
// Beyond it, the oldest range is taken to have ended.
const mostOpen = 64

func newOpenSets(isTransparentName func(name int32) bool) *openSets {
	return &openSets{numbers: map[setKey]int32{}, isTransparentName: isTransparentName}
}

func (s *openSets) isTransparent(set int32) bool {
	return set == timeline.Outside || s.sets[set].isTransparent
}

// with returns the set that has one more name. A name that is already in it counts once.
func (s *openSets) with(parent, name int32) int32 {
	key := setKey{parent, name}
	if number, isKnown := s.numbers[key]; isKnown {
		return number
	}
	for set := parent; set != timeline.Outside; set = s.sets[set].parent {
		if s.sets[set].name == name {
			s.numbers[key] = parent
			return parent
		}
	}
	s.numbers[key] = int32(len(s.sets))
	isTransparent := s.isTransparent(parent) && s.isTransparentName(name)
	s.sets = append(s.sets, openSet{setKey: key, isTransparent: isTransparent})
	return s.numbers[key]
}

// calendar returns a calendar of the set that is open at each time. The values of the ranges are
// names. Ranges need not nest, since those of several threads may share a lane. It sorts them.
func (s *openSets) calendar(a *arena.Arena, ranges []timeline.Range) timeline.Calendar {
	slices.SortFunc(ranges, arena.Touching(a, timeline.OuterFirst))
	// Each start and each end of a range begins at most one stretch.
	sweep := sweep{sets: s, stretches: arena.Make[timeline.Range](a, 2*len(ranges))[:0]}
	for i, r := range ranges {
		arena.Touch(a, &ranges[i])
		if i > 0 && r.Lane != ranges[i-1].Lane {
			sweep.advance(math.MaxInt64)
		}
		sweep.advance(r.Start)
		if len(sweep.open) == mostOpen {
			sweep.close(0)
		}
		sweep.open = append(sweep.open, openRange{r, s.with(sweep.setBefore(len(sweep.open)), r.Value)})
	}
	sweep.advance(math.MaxInt64)
	return timeline.CalendarOf(a, sweep.stretches)
}

// A sweep goes through the ranges of one lane after another, and notes the open set of each stretch.
type sweep struct {
	sets      *openSets
	now       int64
	open      []openRange
	stretches []timeline.Range
}

// An openRange has the set of itself and of the open ranges that started before it.
type openRange struct {
	timeline.Range
	set int32
}

func (s *sweep) setBefore(i int) int32 {
	if i == 0 {
		return timeline.Outside
	}
	return s.open[i-1].set
}

// advance moves to a later time, and closes the ranges that end by then.
func (s *sweep) advance(to int64) {
	for len(s.open) > 0 {
		next := 0 // the range that ends first
		for i, r := range s.open {
			if r.End <= s.open[next].End {
				next = i
			}
		}
		until := min(s.open[next].End, to)
		if until > s.now {
			s.stretches = append(s.stretches, timeline.Range{
				Start: s.now, End: until, Lane: s.open[0].Lane, Value: s.setBefore(len(s.open)),
			})
			s.now = until
		}
		if s.open[next].End > to {
			break
		}
		s.close(next)
	}
	s.now = to
}

func (s *sweep) close(i int) {
	s.open = slices.Delete(s.open, i, i+1)
	for ; i < len(s.open); i++ {
		s.open[i].set = s.sets.with(s.setBefore(i), s.open[i].Value)
	}
}

func (s *openSets) addTime(set int32, ns int64) { s.sets[set].ns += ns }

// timeByName gives the time of each set to all of its names. It can be called only once.
func (s *openSets) timeByName() map[int32]int64 {
	byName := map[int32]int64{}
	for i := range slices.Backward(s.sets) { // A set comes after its parent.
		set := s.sets[i]
		byName[set.name] += set.ns
		if set.parent != timeline.Outside {
			s.sets[set.parent].ns += set.ns
		}
	}
	return byName
}
