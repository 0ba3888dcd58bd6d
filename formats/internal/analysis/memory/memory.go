// Package memory replays the allocations that PyTorch records with profile_memory. It finds the
// peak of each device, and the operators that held the memory then. docs/memory.md has the rules.
package memory

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/aftertrace/aftertrace/formats/internal/analysis/timeline"
	"github.com/aftertrace/aftertrace/formats/internal/arena"
	"github.com/aftertrace/aftertrace/formats/internal/trace"
	"github.com/aftertrace/aftertrace/formats/summary"
)

const (
	// binCount is the number of points in the plot of a device.
	binCount = 120
	// mostDevices bounds the list, since any number in a file makes a device.
	mostDevices = 256
)

// A deviceKey tells allocators apart. The ranks of a merged file each have their own, except
// that the host's memory of all of them counts as one.
type deviceKey struct {
	isHost bool
	rank   uint32
	index  int32
}

// Measure returns the memory of each device, with the accelerators before the host.
// It returns nil for a trace without allocations.
func Measure(l *timeline.Timeline) (all []summary.Memory) {
	events := map[deviceKey][]trace.Ref{}
	for ref, r := range l.Memory.All() {
		key := deviceKey{isHost: true}
		if r.Kind() == trace.DeviceMemory {
			key = deviceKey{rank: l.Rank(r), index: l.Memory.Allocation(ref).Device}
		}
		if r.Bytes() != 0 && (len(events) < mostDevices || events[key] != nil) {
			events[key] = arena.Append(l.Arena, events[key], ref)
		}
	}
	var live []block
	for i, key := range sortedKeys(events) {
		refs := events[key]
		// Events at the same instant keep the order of the file, which is that of the program.
		slices.SortStableFunc(refs, func(a, b trace.Ref) int {
			return cmp.Compare(l.Memory.At(a).Start, l.Memory.At(b).Start)
		})
		memory, untilPeak := replay(l, refs)
		memory.Device = key.name()
		all = append(all, memory)
		live = appendLiveBlocks(live, l, untilPeak, i)
	}
	findOperators(l, live)
	addHolders(all, live, l)
	return all
}

func sortedKeys(events map[deviceKey][]trace.Ref) (keys []deviceKey) {
	for key := range events {
		if !key.isHost {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, func(a, b deviceKey) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.index, b.index))
	})
	if host := (deviceKey{isHost: true}); events[host] != nil {
		keys = append(keys, host)
	}
	return keys
}

func (k deviceKey) name() string {
	switch {
	case k.isHost:
		return summary.HostDevice
	case k.rank > 0:
		return fmt.Sprintf("[rank %d] %d", k.rank-1, k.index)
	}
	return strconv.Itoa(int(k.index))
}

// replay follows the events of one device in order. It returns the device's figures without
// their holders, and the events up to the peak.
func replay(l *timeline.Timeline, refs []trace.Ref) (m summary.Memory, untilPeak []trace.Ref) {
	list := &l.Memory
	window := l.Window
	window.Include(list.At(refs[0]))
	window.Include(list.At(refs[len(refs)-1]))
	if window.Empty() {
		window = timeline.Window{}
	}
	useTotals := hasTotals(l, refs)
	allocated := initialBytes(list, refs, useTotals)
	allocatedPlot := newPlot(window, allocated)
	reservedPlot := newPlot(window, list.Allocation(refs[0]).Reserved)
	m.Peak, m.PeakTime = allocated, window.Start
	for i, ref := range refs {
		r, a := list.At(ref), list.Allocation(ref)
		allocated += r.Bytes()
		if useTotals {
			allocated = a.Allocated
		}
		if allocated > m.Peak {
			m.Peak, m.PeakTime, untilPeak = allocated, r.Start, refs[:i+1]
		}
		m.Reserved = max(m.Reserved, a.Reserved)
		allocatedPlot.set(r.Start, allocated)
		reservedPlot.set(r.Start, a.Reserved)
	}
	m.PeakTime += l.Header.BaseTime
	m.AllocatedBins = allocatedPlot.finish()
	if m.Reserved > 0 {
		m.ReservedBins = reservedPlot.finish()
	}
	return m, untilPeak
}

// hasTotals reports whether each event states what one and the same allocator holds. The totals
// include the blocks from before the profile, and stay right if an event was lost.
func hasTotals(l *timeline.Timeline, refs []trace.Ref) bool {
	rank := l.Rank(l.Memory.At(refs[0]))
	return !slices.ContainsFunc(refs, func(ref trace.Ref) bool {
		r, a := l.Memory.At(ref), l.Memory.Allocation(ref)
		// An allocator that keeps no total reports 0, even as it allocates.
		return !a.HasTotals || a.Allocated < max(r.Bytes(), 0) || l.Rank(r) != rank
	})
}

// initialBytes returns what was allocated before the first event. Without totals, that is the
// least amount from which the events could have freed what they did.
func initialBytes(list *trace.List, refs []trace.Ref, useTotals bool) int64 {
	if useTotals {
		return max(list.Allocation(refs[0]).Allocated-list.At(refs[0]).Bytes(), 0)
	}
	var sum, lowest int64
	for _, ref := range refs {
		sum += list.At(ref).Bytes()
		lowest = min(lowest, sum)
	}
	return -lowest
}

// A plot keeps the highest value that a step function has in each of equal parts of a window.
type plot struct {
	window timeline.Window
	bins   []int64 // up to the bin of the latest change
	value  int64
}

func newPlot(window timeline.Window, value int64) *plot {
	return &plot{window: window, bins: make([]int64, 0, binCount), value: value}
}

// set changes the value at a time, which is not before that of the previous change.
func (p *plot) set(time, value int64) {
	share := float64(time-p.window.Start) / float64(max(p.window.Length(), 1))
	bin := int(min(max(share*binCount, 0), binCount-1))
	p.extendTo(bin)
	p.value, p.bins[bin] = value, max(p.bins[bin], value)
}

func (p *plot) extendTo(bin int) {
	for len(p.bins) <= bin {
		p.bins = append(p.bins, p.value)
	}
}

func (p *plot) finish() []int64 {
	p.extendTo(binCount - 1)
	return p.bins
}
