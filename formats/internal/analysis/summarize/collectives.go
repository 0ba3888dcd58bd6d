package summarize

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/aftertrace/aftertrace/formats/internal/analysis/category"
	"github.com/aftertrace/aftertrace/formats/internal/analysis/timeline"
	"github.com/aftertrace/aftertrace/formats/internal/arena"
	"github.com/aftertrace/aftertrace/formats/internal/trace"
	"github.com/aftertrace/aftertrace/formats/summary"
	"github.com/aftertrace/aftertrace/internal/combine/ledger"
	"github.com/aftertrace/aftertrace/internal/combine/waits"
	"github.com/aftertrace/aftertrace/internal/ordered"
)

// otherCollective is the kind of communication that no name describes.
const otherCollective = "other"

// A transfer is what the calls of one collective have in common.
type transfer struct {
	kind, group      string
	bytes, groupSize int64
}

// transferCalls is a transfer with the duration of each of its calls.
type transferCalls struct {
	transfer
	durations []int64
}

// measureCollectives adds up a trace's collectives, and records the calls for package waits. It
// leaves out those launched before the profile, whose kind and size are not in the trace.
func measureCollectives(
	l *timeline.Timeline, kernels *kernelTable,
) ([]summary.Collective, json.RawMessage) {
	communicates := func(k summary.Kernel) bool { return k.Category == summary.Communication }
	if !slices.ContainsFunc(kernels.rows, communicates) {
		return []summary.Collective{}, nil
	}
	describer := newDescriber(l, kernels)
	var transfers ordered.Map[transfer, transferCalls]
	var series waits.Recorder
	var firstProcess string
	var previous *trace.Record
	for w := range l.All() {
		if !kernels.communicates(w) || l.BeforeProfile(w) {
			continue
		}
		described, operator := describer.describe(w)
		calls := transfers.At(described)
		calls.transfer = described
		// An operator that states a size makes one call, however many kernels that takes.
		if operator != nil && operator == previous && len(calls.durations) > 0 {
			calls.durations[len(calls.durations)-1] += w.Self()
		} else {
			calls.durations = arena.Append(l.Arena, calls.durations, w.Self())
		}
		previous = operator

		// The devices of one process wait together, so one of them stands for all.
		process := l.Tracks[w.Track()].Process
		firstProcess = cmp.Or(firstProcess, process)
		if process == firstProcess && timeline.Fills(w.Record) {
			series.Add(described.kind, described.group, l.Header.BaseTime+w.End(), w.Dur)
		}
	}
	var sum ledger.Collectives
	for _, calls := range transfers.Values() {
		count := int64(len(calls.durations))
		sum.Add(calls.kind, summary.CollectiveSize{
			BytesPerCall: calls.bytes, GroupSize: calls.groupSize,
			Calls: count, Bytes: count * calls.bytes, Times: describeIn(l.Arena, calls.durations),
		})
	}
	return sum.Sum(), series.Encode()
}

// A describer finds out what a communication kernel transfers.
type describer struct {
	timeline *timeline.Timeline
	kernels  *kernelTable
	// ranges has the nccl: ranges of each thread in order. It is nil until it is needed.
	ranges map[uint32][]trace.Ref
	// kinds caches the kind of a name, and sizes the tensors of an operator's numbered inputs.
	kinds map[string]string
	sizes map[uint32][]int64
}

func newDescriber(l *timeline.Timeline, kernels *kernelTable) *describer {
	return &describer{timeline: l, kernels: kernels, kinds: map[string]string{}, sizes: map[uint32][]int64{}}
}

// describe returns what a communication kernel transfers. If the size is that of a whole call of an
// operator, which may take several kernels, it also returns that operator.
func (d *describer) describe(w timeline.Work) (transfer, *trace.Record) {
	l := d.timeline
	var operator *trace.Record
	// PyTorch describes a collective on its operator, on its kernel or on both.
	stated := l.CollectiveOf(&l.Device, w.Ref)
	if w.Operator != timeline.None {
		operator = l.Operators.At(w.Operator)
		stated = cmp.Or(stated, l.CollectiveOf(&l.Operators, w.Operator))
	}
	t := transfer{kind: d.kind(d.kernels.rowOf(w).Name)}
	if stated != nil {
		t.kind = cmp.Or(d.kind(stated.Name), t.kind)
		t.group, t.bytes, t.groupSize = stated.Group, stated.Bytes, int64(stated.GroupSize)
	} else if ref := d.namingOperator(w); ref != timeline.None {
		operator = l.Operators.At(ref)
		name := l.Names[operator.Name]
		// NCCL builds several kinds of collective from its kernel for sends and receives.
		if t.kind == "" || t.kind == "sendrecv" {
			t.kind = d.kind(name)
		}
		if t.kind == d.kind(name) {
			t.bytes = d.inputBytes(ref, t.kind)
		}
	}
	t.kind = cmp.Or(t.kind, otherCollective)
	if t.bytes == 0 {
		return t, nil
	}
	return t, operator
}

// namingOperator returns the operator whose name tells the kind of a collective, or None. That is
// the kernel's own operator, or else the innermost nccl: range around its launch.
func (d *describer) namingOperator(w timeline.Work) trace.Ref {
	l := d.timeline
	if w.Operator != timeline.None && d.kind(l.Names[l.Operators.At(w.Operator).Name]) != "" {
		return w.Operator
	}
	if w.Launch == timeline.None {
		return timeline.None
	}
	if d.ranges == nil {
		d.findRanges()
	}
	launch := l.Launches.At(w.Launch)
	ranges := d.ranges[launch.Track()]
	after, _ := slices.BinarySearchFunc(ranges, launch.Start+1, func(ref trace.Ref, time int64) int {
		return cmp.Compare(l.Operators.At(ref).Start, time)
	})
	if after == 0 || l.Operators.At(ranges[after-1]).End() < launch.Start {
		return timeline.None
	}
	return ranges[after-1]
}

// findRanges lists the ranges in which PyTorch's process groups launch their collectives.
func (d *describer) findRanges() {
	l := d.timeline
	d.ranges = map[uint32][]trace.Ref{}
	isRange := make([]bool, len(l.Names))
	for i, name := range l.Names {
		isRange[i] = isBackendRange(name) && d.kind(name) != ""
	}
	if !slices.Contains(isRange, true) {
		return
	}
	for ref, r := range l.Operators.All() {
		if isRange[r.Name] {
			d.ranges[r.Track()] = arena.Append(l.Arena, d.ranges[r.Track()], ref)
		}
	}
	for _, ranges := range d.ranges {
		l.Operators.Sort(ranges)
	}
}

// isBackendRange reports whether a name is like nccl:all_reduce. AMD's RCCL has the same prefix.
func isBackendRange(name string) bool {
	return strings.HasPrefix(name, "nccl:") || strings.HasPrefix(name, "xccl:")
}

func (d *describer) kind(name string) string {
	kind, known := d.kinds[name]
	if !known {
		kind = category.Collective(name)
		d.kinds[name] = kind
	}
	return kind
}

// inputBytes returns the size of a collective's input, from the tensors that its operator was given.
// It returns 0 if the trace has no shapes, or does not tell the input from the output.
func (d *describer) inputBytes(operator trace.Ref, kind string) int64 {
	number := d.timeline.Operators.Detail(operator)
	sizes, known := d.sizes[number]
	if !known {
		sizes = tensorBytes(d.timeline.Inputs(number))
		d.sizes[number] = sizes
	}
	name := d.timeline.Names[d.timeline.Operators.At(operator).Name]
	switch {
	case len(sizes) == 0:
		return 0
	case kind == "allreduce", isBackendRange(name):
		return sizes[0]
	case strings.HasPrefix(name, "c10d::") && len(sizes) == 1:
		return 0 // The other argument is a list of tensors, and may be the input.
	case len(sizes) == 1:
		return sizes[0] // The operator returns its output.
	case kind == "allgather":
		return min(sizes[0], sizes[1])
	case kind == "reducescatter":
		return max(sizes[0], sizes[1])
	}
	return 0
}

// tensorBytes returns the size of each input that is a tensor, or nil if one of them is absurd.
func tensorBytes(in trace.Inputs) (sizes []int64) {
	const mostBytes = 1 << 40
	for i, shape := range in.Dims() {
		if len(shape) == 0 || i >= len(in.Types) {
			continue
		}
		bytes := ledger.Elements(shape) * float64(ledger.ParseType(in.Types[i]).Bytes)
		if bytes >= mostBytes {
			return nil
		}
		sizes = append(sizes, int64(bytes))
	}
	return sizes
}
