package memory

import (
	"cmp"
	"slices"

	"github.com/aftertrace/aftertrace/formats/internal/analysis/timeline"
	"github.com/aftertrace/aftertrace/formats/internal/arena"
	"github.com/aftertrace/aftertrace/formats/internal/trace"
	"github.com/aftertrace/aftertrace/formats/summary"
	"github.com/aftertrace/aftertrace/internal/ordered"
	"github.com/aftertrace/aftertrace/internal/producer/steps"
)

// mostHolders is the number of operators that are named for a device.
const mostHolders = 30

// A block is an allocation that is live at the peak of its device.
type block struct {
	start, bytes int64
	track        uint32
	device       int32 // the position in the result of Measure
	// operator is the outermost operator around the event on its thread, or timeline.None.
	operator trace.Ref
}

// appendLiveBlocks appends the allocations among some events that none of the events frees.
func appendLiveBlocks(live []block, l *timeline.Timeline, events []trace.Ref, device int) []block {
	// A trace without addresses has 0 for each, so a release goes to the latest block of its size.
	type identity struct{ address, bytes int64 }
	list := &l.Memory
	releases := map[identity]int{}
	for _, ref := range slices.Backward(events) {
		r := list.At(ref)
		id := identity{address: list.Allocation(ref).Address}
		if id.address == 0 {
			id.bytes = max(r.Bytes(), -r.Bytes())
		}
		switch {
		case r.Bytes() < 0:
			releases[id]++
		case releases[id] == 0:
			live = arena.Append(l.Arena, live, block{r.Start, r.Bytes(), r.Track(), int32(device), timeline.None})
		case releases[id] == 1:
			delete(releases, id)
		default:
			releases[id]--
		}
	}
	return live
}

// findOperators sorts the blocks by thread and time, and gives each its outermost operator.
func findOperators(l *timeline.Timeline, live []block) {
	if len(live) == 0 {
		return
	}
	compare := func(a, b block) int {
		return cmp.Or(cmp.Compare(a.track, b.track), cmp.Compare(a.start, b.start))
	}
	slices.SortFunc(live, arena.Touching(l.Arena, compare))

	// Older versions of PyTorch record the annotation of a step as an operator.
	isStep := make([]bool, len(l.Names))
	for i, name := range l.Names {
		isStep[i] = steps.IsStep(name)
	}
	for ref, operator := range l.Operators.All() {
		if operator.Kind() != trace.Operator || isStep[operator.Name] {
			continue
		}
		first, _ := slices.BinarySearchFunc(live, block{track: operator.Track(), start: operator.Start}, compare)
		for i := first; i < len(live); i++ {
			b := &live[i]
			if b.track != operator.Track() || b.start > operator.End() {
				break
			}
			if b.operator == timeline.None || operator.Dur > l.Operators.At(b.operator).Dur {
				b.operator = ref
			}
		}
	}
}

// addHolders adds up the live blocks of each device by the names of their operators.
func addHolders(all []summary.Memory, live []block, l *timeline.Timeline) {
	holders := make([]ordered.Map[string, summary.Holder], len(all))
	for i, b := range live {
		arena.Touch(l.Arena, &live[i])
		name := ""
		if b.operator != timeline.None {
			name = l.Names[l.Operators.At(b.operator).Name]
		}
		holder := holders[b.device].At(name)
		holder.Name = name
		holder.Bytes += b.bytes
		holder.Blocks++
	}
	for i := range all {
		m := &all[i]
		m.Live, m.BeforeProfile = largestHolders(holders[i].Values()), m.Peak
		for _, holder := range m.Live {
			// The holders can exceed the peak if the trace lost the events that freed their blocks.
			m.BeforeProfile = max(m.BeforeProfile-holder.Bytes, 0)
		}
	}
}

// largestHolders returns the holders with the most bytes first, and then one row for all others.
func largestHolders(holders []summary.Holder) []summary.Holder {
	slices.SortFunc(holders, func(a, b summary.Holder) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Name, b.Name))
	})
	largest := append([]summary.Holder{}, holders[:min(len(holders), mostHolders)]...)
	if len(holders) <= mostHolders {
		return largest
	}
	rest := summary.Holder{Rest: true}
	for _, holder := range holders[mostHolders:] {
		rest.Bytes += holder.Bytes
		rest.Blocks += holder.Blocks
	}
	return append(largest, rest)
}
