package tally

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/aftertrace/aftertrace/formats/internal/arena"
	"github.com/aftertrace/aftertrace/formats/internal/trace"
	"github.com/aftertrace/aftertrace/internal/panics"
)

// A frame is a host event whose children are still being read.
type frame struct {
	name        uint32 // under which it is counted
	row         int32  // in the sheet
	children    int32
	lastRow     int32 // of its last child
	start, end  int64
	ownDevice   int64
	below       Cost  // its children's totals
	lastSelf    Cost  // of its last child, whose total is below if it is the only one
	cpu, device int64 // bytes allocated within it
}

// A nester finds each host event's parent, and from that the self and total times. It is used by
// one goroutine.
type nester struct {
	trace  *trace.Trace
	names  *names
	owned  trace.IDMap[int64]
	memory *allocations
	sheet  *sheet

	// open holds the open events, outermost first. If events nest absurdly deeply, the outer frames
	// move to outer, which counts against the memory limit.
	outer [][]frame
	open  []frame
	err   error
}

const (
	movedFrames = 512
	movedBytes  = movedFrames * int64(unsafe.Sizeof(frame{}))
)

func (t thread) size() int { return len(t.operators) + len(t.launches) }

func nestAll(template nester, threads []thread, cores int) ([]*sheet, error) {
	threads = slices.DeleteFunc(threads, func(t thread) bool { return t.size() == 0 })
	slices.SortFunc(threads, func(a, b thread) int { return cmp.Compare(b.size(), a.size()) })
	var walks []func()
	var taken atomic.Int64
	nesters := make([]*nester, min(max(cores, 1), len(threads)))
	for i := range nesters {
		walks = append(walks, func() {
			// Each goroutine allocates its own state, so that no two write to one cache line.
			n := new(template)
			n.sheet, n.open = newSheet(n.trace), make([]frame, 0, 2*movedFrames)
			nesters[i] = n
			for n.err == nil {
				next := int(taken.Add(1) - 1)
				if next >= len(threads) {
					return
				}
				n.walk(threads[next])
			}
		})
	}
	panics.Together(cores, walks...)
	var sheets []*sheet
	for _, n := range nesters {
		if n.err != nil {
			return nil, n.err
		}
		sheets = append(sheets, n.sheet)
	}
	return sheets, nil
}

// walk merges a thread's sorted operators and launches. On a tie the operator comes first.
func (n *nester) walk(t thread) {
	operators, launches := t.operators, t.launches
	var foreign []trace.Ref
	for len(operators) > 0 && n.err == nil {
		op := n.trace.Operators.At(operators[0])
		for len(launches) > 0 && n.err == nil {
			launch := n.trace.Launches.At(launches[0])
			if !precedes(launch.Start, launch.Dur, op.Start, op.Dur) {
				break
			}
			if launch.Track() != op.Track() && n.takesOperators(launch, operators) {
				foreign = arena.Append(n.trace.Arena, foreign, launches[0])
			} else {
				n.push(launch, 0, 0)
			}
			launches = launches[1:]
		}
		n.push(op, n.names.shapeOf(operators[0]), n.owned.Find(n.trace.Rank(op), op.ExternalID()))
		operators = operators[1:]
	}
	for ; len(launches) > 0 && n.err == nil; launches = launches[1:] {
		n.push(n.trace.Launches.At(launches[0]), 0, 0)
	}
	if exceeded := trace.OutOfMemory(n.err); exceeded != nil {
		// Assume that the remaining events nest as deeply as the earlier ones.
		left, held := len(operators)+len(launches), int64(len(n.outer)+1)*movedBytes
		exceeded.Estimate(float64(exceeded.Used) + float64(held)*float64(left)/float64(t.size()-left))
	}
	n.popAll()
	n.walkForeign(foreign)
}

// takesOperators reports whether a launch of another thread would distort the table by becoming the
// parent of the next operators.
//
// PyTorch puts every launch without an owner on the main thread. But a thread that waits in
// cudaEventSynchronize does not run the main thread's operators, and must not get their kernels.
// A short call that happens to cover a view or the like stays where PyTorch puts it, so that
// the two tables agree.
func (n *nester) takesOperators(launch *trace.Record, operators []trace.Ref) bool {
	const longCall = int64(time.Millisecond)
	if launch.Kind() != trace.Launch {
		return false
	}
	for _, ref := range operators {
		op := n.trace.Operators.At(ref)
		if !launch.Encloses(op) {
			break
		}
		if launch.Dur >= longCall || n.owned.Find(n.trace.Rank(op), op.ExternalID()) > 0 {
			return true
		}
	}
	return false
}

// walkForeign counts sorted launches on their own threads.
func (n *nester) walkForeign(launches []trace.Ref) {
	trackOf := func(ref trace.Ref) uint32 { return n.trace.Launches.At(ref).Track() }
	slices.SortStableFunc(launches, func(a, b trace.Ref) int {
		return cmp.Compare(trackOf(a), trackOf(b))
	})
	for i, ref := range launches {
		if i > 0 && trackOf(ref) != trackOf(launches[i-1]) {
			n.popAll()
		}
		n.push(n.trace.Launches.At(ref), 0, 0)
	}
	n.popAll()
}

func (n *nester) popAll() {
	for len(n.open) > 0 {
		n.pop()
	}
}

// precedes reports whether one event starts before another, or with it and lasts longer.
func precedes(start, dur, otherStart, otherDur int64) bool {
	if start != otherStart {
		return start < otherStart
	}
	return dur > otherDur
}

func (n *nester) push(r *trace.Record, shape uint32, ownDevice int64) {
	end := r.End()
	for len(n.open) > 0 {
		if parent := &n.open[len(n.open)-1]; r.Start < parent.end && end <= parent.end {
			break
		}
		n.pop()
	}
	if len(n.open) == cap(n.open) {
		n.moveOut()
	}
	key := n.names.key(r)
	n.open = n.open[:len(n.open)+1]
	f := &n.open[len(n.open)-1]
	*f = frame{}
	f.name, f.row = key.name(), n.sheet.join(key, shape, r.Start, r.Dur)
	f.start, f.end, f.ownDevice = r.Start, end, ownDevice
	if n.memory != nil {
		f.cpu, f.device = n.memory.within(n.trace.Rank(r), r)
	}
}

// pop counts the innermost open event.
func (n *nester) pop() {
	if len(n.open) == 1 && len(n.outer) > 0 {
		n.moveBack()
	}
	f := &n.open[len(n.open)-1]
	n.open = n.open[:len(n.open)-1]
	if f.children == 1 && n.sheet.rows[f.lastRow].key.name() == f.name {
		// An only child with its parent's name is the same call. Remove it from its row, and give
		// its children and kernels to the parent.
		child := &n.sheet.rows[f.lastRow]
		child.Calls--
		child.Self = child.Self.minus(f.lastSelf)
		child.Total = child.Total.minus(f.below)
		f.below = f.below.minus(f.lastSelf)
		f.ownDevice = f.lastSelf.Device
	}
	total := Cost{
		CPU: f.end - f.start, Device: f.ownDevice + f.below.Device, CPUBytes: f.cpu,
		DeviceBytes: f.device,
	}
	self := total.minus(f.below)
	row := &n.sheet.rows[f.row]
	row.Calls++
	row.Self = row.Self.plus(self)
	row.Total = row.Total.plus(total)
	if len(n.open) > 0 {
		parent := &n.open[len(n.open)-1]
		parent.children++
		parent.below = parent.below.plus(total)
		parent.lastRow, parent.lastSelf = f.row, self
	}
}

// moveOut makes room in open. A slice that simply grew would leave several times its size as garbage.
func (n *nester) moveOut() {
	n.outer = append(n.outer, slices.Clone(n.open[:movedFrames]))
	n.open = slices.Delete(n.open, 0, movedFrames)
	n.err = cmp.Or(n.err, n.trace.Budget.Take(movedBytes))
}

func (n *nester) moveBack() {
	last := len(n.outer) - 1
	n.open = slices.Insert(n.open, 0, n.outer[last]...)
	n.outer = slices.Delete(n.outer, last, last+1)
	n.trace.Budget.Return(movedBytes)
}
