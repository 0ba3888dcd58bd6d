package tally

import (
	"cmp"
	"slices"

	"github.com/aftertrace/aftertrace/formats/internal/arena"
	"github.com/aftertrace/aftertrace/formats/internal/trace"
)

// An allocation is a [memory] instant, with the sums of the bytes of all earlier instants.
type allocation struct {
	rank                    uint32
	ref                     trace.Ref
	time                    int64
	cpuBefore, deviceBefore int64
}

// allocations holds a trace's [memory] instants, sorted by rank and time. An extra entry at the end
// holds the sums of all.
type allocations struct {
	list  []allocation
	arena *arena.Arena
}

// newAllocations returns nil for a trace without instants.
func newAllocations(t *trace.Trace) *allocations {
	if t.Memory.Len() == 0 {
		return nil
	}
	list := arena.Make[allocation](t.Arena, t.Memory.Len()+1)[:0]
	for ref, r := range t.Memory.All() {
		list = append(list, allocation{rank: t.Rank(r), ref: ref, time: r.Start})
	}
	slices.SortFunc(list, arena.Touching(t.Arena, compareAllocations))
	list = append(list, allocation{rank: ^uint32(0)})
	for i := range len(list) - 1 {
		cost := costOf(t.Memory.At(list[i].ref))
		list[i+1].cpuBefore = list[i].cpuBefore + cost.CPUBytes
		list[i+1].deviceBefore = list[i].deviceBefore + cost.DeviceBytes
	}
	return &allocations{list, t.Arena}
}

func compareAllocations(a, b allocation) int {
	return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.time, b.time))
}

func costOf(instant *trace.Record) Cost {
	if instant.Kind() == trace.HostMemory {
		return Cost{CPUBytes: instant.Bytes()}
	}
	return Cost{DeviceBytes: instant.Bytes()}
}

// span returns the positions in the list of the instants that fall within r, on any thread. Both
// ends of r count.
func (a *allocations) span(rank uint32, r *trace.Record) (from, to int) {
	from, _ = slices.BinarySearchFunc(a.list, allocation{rank: rank, time: r.Start}, compareAllocations)
	arena.Touch(a.arena, &a.list[min(from, len(a.list)-1)])
	width := 1 // most events hold few instants, so the end is found by doubling
	last := allocation{rank: rank, time: r.End() + 1}
	for from+width < len(a.list) && compareAllocations(a.list[from+width-1], last) < 0 {
		width *= 2
	}
	to, _ = slices.BinarySearchFunc(a.list[from:min(from+width, len(a.list))], last, compareAllocations)
	return from, from + to
}

func (a *allocations) within(rank uint32, r *trace.Record) (cpu, device int64) {
	from, to := a.span(rank, r)
	first, next := &a.list[from], &a.list[to]
	return next.cpuBefore - first.cpuBefore, next.deviceBefore - first.deviceBefore
}

// addStray gives the instants that lie within no event a row of their own.
func (a *allocations) addStray(t *trace.Trace, names *names, s *sheet) {
	if a == nil {
		return
	}
	change := arena.Make[int32](t.Arena, len(a.list)) // in the number of events that hold an instant
	for _, list := range []*trace.List{&t.Operators, &t.Launches} {
		for _, r := range list.All() {
			if !names.dropped[r.Name] {
				from, to := a.span(t.Rank(r), r)
				change[from]++
				change[to]--
			}
		}
	}
	holders := int32(0)
	for i, instant := range a.list[:len(a.list)-1] {
		holders += change[i]
		if r := t.Memory.At(instant.ref); holders == 0 {
			row, cost := s.row(names.key(r), 0, r.Start, 0), costOf(r)
			row.Calls++
			row.Self = row.Self.plus(cost)
			row.Total = row.Total.plus(cost)
		}
	}
}
