package timeline

import (
	"cmp"
	"math"
	"slices"

	"github.com/aftertrace/aftertrace/formats/internal/arena"
)

// Outside is what a Calendar finds at a time that no range covers.
const Outside = -1

// A Range is a time, without its end, in one lane of a Calendar.
type Range struct {
	Start, End int64
	Lane       uint32
	Value      int32
}

func (s Range) holds(lane uint32, time int64) bool {
	return s.Lane == lane && s.Start <= time && time < s.End
}

func compareRanges(a, b Range) int {
	return cmp.Or(cmp.Compare(a.Lane, b.Lane), cmp.Compare(a.Start, b.Start))
}

// OuterFirst orders ranges by lane and start, and puts the longer first if those are equal.
func OuterFirst(a, b Range) int { return cmp.Or(compareRanges(a, b), cmp.Compare(b.End, a.End)) }

// A Calendar finds the innermost of some ranges at a time. Each range lies in a lane, such as a rank or a thread.
// It is not safe for concurrent use, but its copies are independent.
type Calendar struct {
	stretches []Range // in order, and without overlaps
	recent    Range   // times come nearly in order, so the next is likely to fall in it too
	arena     *arena.Arena
}

// NewCalendar returns a calendar of some ranges, which it sorts. Where they overlap, the one that
// started later wins. The calendar lies in a, which may be nil.
func NewCalendar(a *arena.Arena, ranges []Range) Calendar {
	slices.SortStableFunc(ranges, arena.Touching(a, OuterFirst))
	flat := arena.Make[Range](a, len(ranges))[:0]
	var open []Range
	var now int64
	advance := func(to int64) {
		for len(open) > 0 && now < to {
			top := open[len(open)-1]
			if end := min(top.End, to); end > now {
				flat = arena.Append(a, flat, Range{now, end, top.Lane, top.Value})
				now = end
			}
			if top.End <= to {
				open = open[:len(open)-1]
			}
		}
		now = to
	}
	for i, r := range ranges {
		arena.Touch(a, &ranges[i])
		if i > 0 && r.Lane != ranges[i-1].Lane {
			advance(math.MaxInt64)
			open = nil
		}
		advance(r.Start)
		open = append(open, r)
	}
	advance(math.MaxInt64)
	return CalendarOf(a, flat)
}

// CalendarOf is NewCalendar for ranges that are in order and do not overlap. It keeps them.
func CalendarOf(a *arena.Arena, ranges []Range) Calendar {
	return Calendar{stretches: ranges, arena: a}
}

// At returns the value of the innermost range, or Outside.
func (c *Calendar) At(lane uint32, time int64) int32 {
	if !c.recent.holds(lane, time) {
		c.recent = c.find(lane, time)
	}
	return c.recent.Value
}

// find returns the stretch that holds a time, or else the one that fills the room between two.
func (c *Calendar) find(lane uint32, time int64) Range {
	next, found := slices.BinarySearchFunc(c.stretches, Range{Lane: lane, Start: time}, compareRanges)
	if next > 0 {
		arena.Touch(c.arena, &c.stretches[next-1])
	}
	if found {
		return c.stretches[next]
	}
	room := Range{math.MinInt64, math.MaxInt64, lane, Outside}
	if next > 0 && c.stretches[next-1].Lane == lane {
		before := c.stretches[next-1]
		if time < before.End {
			return before
		}
		room.Start = before.End
	}
	if next < len(c.stretches) && c.stretches[next].Lane == lane {
		room.End = c.stretches[next].Start
	}
	return room
}

// ModuleCalendar returns a calendar of the nn.Module frames. Its lanes are tracks, and its values index Names.
func (l *Timeline) ModuleCalendar() Calendar {
	ranges := arena.Make[Range](l.Arena, l.Modules.Len())[:0]
	for _, r := range l.Modules.All() {
		ranges = append(ranges, Range{r.Start, r.End(), r.Track(), int32(r.Name)})
	}
	return NewCalendar(l.Arena, ranges)
}
