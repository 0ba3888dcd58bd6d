// Package eventrows turns a timeline into event rows. Steps, layers, operators and categories come
// from the code that the summary uses, so sums over the rows equal the summary's.
//
// The host's events come first, thread by thread and in order of start. Then comes the device work
// in order of start, and last the devices' annotations. In that order neighbouring rows are alike,
// so they compress well, and a query can skip most of them by their kind, step or time.
package eventrows

import (
	"cmp"
	"iter"
	"runtime"
	"sort"
	"strconv"
	"strings"

	"github.com/aftertrace/aftertrace/formats/internal/analysis/attribute"
	"github.com/aftertrace/aftertrace/formats/internal/analysis/layers"
	"github.com/aftertrace/aftertrace/formats/internal/analysis/summarize"
	"github.com/aftertrace/aftertrace/formats/internal/analysis/timeline"
	"github.com/aftertrace/aftertrace/formats/internal/trace"
	"github.com/aftertrace/aftertrace/formats/summary"
	"github.com/aftertrace/aftertrace/internal/events"
	"github.com/aftertrace/aftertrace/internal/producer"
)

// Input is a trace, and what is known about it.
type Input struct {
	Name     string
	Origin   producer.Origin
	Timeline *timeline.Timeline
	Layers   *layers.Map
	Rules    summary.Rules
	// KindName returns the name of a kind of record.
	KindName func(trace.Kind) string
}

// unknown is made once, because copying it is quicker than making it for each row.
var unknown = events.Unknown()

// A builder makes the rows of one trace, one after another in the same memory.
type builder struct {
	Input
	yield  func(*events.Row) bool
	row    events.Row
	nextID int64

	owners      *attribute.Owners
	host        *hostOrder
	ranks       []int64 // by track
	stepNumbers []int64 // by the index of the step
}

// All yields the rows. Each is valid only until the next is yielded, and the caller may change it.
func All(in Input) iter.Seq[*events.Row] {
	return func(yield func(*events.Row) bool) {
		l := in.Timeline
		defer runtime.KeepAlive(l)
		b := &builder{
			Input: in, yield: yield,
			owners: attribute.FindOwners(l, in.Name), host: newHostOrder(l),
			stepNumbers: numberSteps(l),
		}
		for _, track := range l.Tracks {
			b.ranks = append(b.ranks, rankOf(track, in.Origin))
		}
		_ = b.hostRows() && b.workRows() && b.deviceAnnotationRows()
	}
}

// numberSteps counts the steps of each rank from 0, as `slim --steps` does.
func numberSteps(l *timeline.Timeline) []int64 {
	numbers, counts := make([]int64, len(l.Steps)), map[uint32]int64{}
	for i, step := range l.Steps {
		numbers[i] = counts[step.Rank]
		counts[step.Rank]++
	}
	return numbers
}

// rankOf returns the rank of a track. In a file of several ranks, a process may be "[RANK] ID".
func rankOf(track trace.Track, origin producer.Origin) int64 {
	if track.Rank > 0 {
		prefix, _, _ := strings.Cut(track.Process, "]")
		rank, err := strconv.ParseInt(strings.TrimPrefix(prefix, "["), 10, 32)
		if err != nil || !strings.HasPrefix(track.Process, "[") {
			return int64(track.Rank) - 1
		}
		return rank
	}
	if origin.Rank != nil {
		return int64(*origin.Rank)
	}
	if rank, ok := origin.Ranks["tp"]; ok && len(origin.Ranks) == 1 {
		return int64(rank)
	}
	return events.None
}

// begin starts the next row with what every record has.
func (b *builder) begin(r *trace.Record, step int32) *events.Row {
	l, row := b.Timeline, &b.row
	*row = unknown
	row.Trace, row.Rank, row.ID = b.Name, b.ranks[r.Track()], b.nextID
	b.nextID++
	row.Kind, row.Name = b.KindName(r.Kind()), l.Names[r.Name]
	track := &l.Tracks[r.Track()]
	row.Process, row.Thread, row.Duration = track.Process, track.Thread, r.Dur
	if !l.Untimed && !r.IsZeroed() {
		row.Start = l.Header.BaseTime + r.Start
	}
	if step != timeline.Outside {
		s := &l.Steps[step]
		row.Step, row.StepKind = b.stepNumbers[step], string(s.Kind)
		row.BatchSize, row.Tokens = cmp.Or(s.Requests, events.None), cmp.Or(s.Tokens, events.None)
	}
	return row
}

func (b *builder) hostRows() bool {
	l := b.Timeline
	steps, _ := l.StepCalendars()
	for event, parent := range b.host.all() {
		r := b.host.record(event)
		row := b.begin(r, steps.At(l.Rank(r), r.Start))
		row.ParentID = parent
		if r.Kind() == trace.Operator {
			site := b.owners.OfOperator(event.ref())
			row.Module, row.InputShapes = site.Module, site.Shapes
		}
		if !b.yield(row) {
			return false
		}
	}
	return true
}

func (b *builder) workRows() bool {
	l := b.Timeline
	describer := summarize.NewWorkDescriber(l, b.Rules, b.Origin.Producer)
	layerOf := b.Layers.Numbers()
	for i := range l.Len() {
		w := l.At(i)
		row := b.begin(w.Record, w.Step)
		row.Name, row.Category = describer.Kernel(w)
		row.Nested = cmp.Or(w.Dur-w.Self(), events.None)
		row.Layer, row.GraphSlot = int64(layerOf[i]), b.owners.Slot(i)
		row.Bytes = cmp.Or(describer.CollectiveBytes(w), l.Device.Size(w.Ref), events.None)
		if w.Launch != timeline.None {
			row.ParentID = int64(b.host.launchIDs[w.Launch])
		}
		if site := b.owners.OfWork(i); site != nil {
			row.Operator, row.Module, row.InputShapes = site.Operator, site.Module, site.Shapes
		}
		if !b.yield(row) {
			return false
		}
	}
	return true
}

func (b *builder) deviceAnnotationRows() bool {
	l := b.Timeline
	_, steps := l.StepCalendars()
	// The host runs ahead, so an annotation belongs to the step of the work that it starts with.
	isAnnotation := func(r *trace.Record) bool { return r.Kind() == trace.DeviceAnnotation }
	byTrack := l.Device.ByTrack(len(l.Tracks), isAnnotation)
	for _, track := range inFileOrder(byTrack) {
		for _, ref := range byTrack[track] {
			r := l.Device.At(ref)
			step, hasWork := stepOfWorkInside(l, r)
			if !hasWork {
				step = steps.At(l.Rank(r), r.Start)
			}
			if !b.yield(b.begin(r, step)) {
				return false
			}
		}
	}
	return true
}

// stepOfWorkInside returns the step of the first work that starts inside a device's annotation.
func stepOfWorkInside(l *timeline.Timeline, annotation *trace.Record) (step int32, found bool) {
	const mostTried = 64 // The work of other devices lies in between.
	first := sort.Search(l.Len(), func(i int) bool { return l.At(i).Start >= annotation.Start })
	for i := first; i < min(first+mostTried, l.Len()) && l.At(i).Start <= annotation.End(); i++ {
		if w := l.At(i); l.Tracks[w.Track()].Process == l.Tracks[annotation.Track()].Process {
			return w.Step, true
		}
	}
	return timeline.Outside, false
}
