// Package timeline puts the device work of a trace in order, and ties each piece to its launch,
// its operator and its step.
//
// A profile builds its timeline once. The summary and the excerpts of `aftertrace slim` both read
// it, so they cannot disagree about what a step is.
package timeline

import (
	"iter"
	"math"
	"slices"

	"github.com/aftertrace/aftertrace/formats/internal/analysis/tally"
	"github.com/aftertrace/aftertrace/formats/internal/arena"
	"github.com/aftertrace/aftertrace/formats/internal/trace"
	"github.com/aftertrace/aftertrace/internal/panics"
	"github.com/aftertrace/aftertrace/internal/producer/steps"
)

// None stands for a record that the trace does not have.
const None = ^trace.Ref(0)

// A Timeline is a trace with its indexes. It only reads the trace, and is safe for concurrent use.
type Timeline struct {
	*trace.Trace
	// Window encloses all records except the devices' annotations.
	Window Window
	// Span encloses the records that keep a device busy, and Busy says which tracks have any.
	Span Window
	Busy []bool
	// Steps are the rounds of the program's loop, in order of start. A step owns all work that is
	// launched from its start to the start of the next step.
	Steps []steps.Step
	// Passes are the host's annotations that the steps were made from. Each covers one pass
	// through a model, and a round of speculative decoding has several.
	Passes []steps.Step

	// Annotations lists the records of Operators that are of that kind, in file order.
	Annotations []trace.Ref

	// work lists the records of Device, except its annotations, in order of start.
	work []Links

	launchBlocks, operatorBlocks blocks
	began                        []int64 // by rank: the start of the first work that has a launch
	lastRank                     uint32  // 0 unless the file is merged
	anyLaunched                  bool

	// firstCorrelation has, by rank, the lowest correlation id of any work that has a launch.
	firstCorrelation []int64
	// streamBegan has, by track, the start of the first work that has a launch.
	streamBegan []int64

	// hostSteps and deviceSteps are the times that the steps own on the host and on the devices.
	hostSteps, deviceSteps []Range
	stepsAreOnDevice       bool // Only the devices mark the steps.
}

// New indexes a trace on up to cores goroutines. tally.Relink must have run.
func New(t *trace.Trace, cores int) *Timeline {
	l := &Timeline{Trace: t}
	for _, track := range t.Tracks {
		l.lastRank = max(l.lastRank, track.Rank)
	}
	marks := newStepNames(t)
	launches, operators := newIndex(t), newIndex(t)
	work, onDevice := l.listWork(marks, launches, operators)
	var onHost []steps.Step
	panics.Together(cores,
		func() { onHost = l.indexOperators(marks, operators) },
		func() { l.indexLaunches(launches) },
		func() { l.Device.Sort(work) })
	l.link(work, launches, operators)
	l.Window = l.Window.union(l.operatorBlocks.window()).union(l.launchBlocks.window())
	l.findSteps(onHost, onDevice)
	l.assignSteps()
	return l
}

// Ranks returns a number that is above the rank of every record.
func (l *Timeline) Ranks() int { return int(l.lastRank) + 1 }

// Rank is Trace.Rank, without the look-up in a file that is not merged.
func (l *Timeline) Rank(r *trace.Record) uint32 {
	if l.lastRank == 0 {
		return 0
	}
	return l.Trace.Rank(r)
}

// listWork lists the device work in file order, and tells the indexes which ids it names.
func (l *Timeline) listWork(
	marks stepNames, launches, operators *index,
) (work []trace.Ref, found []steps.Step) {
	window, span := EmptyWindow(), EmptyWindow()
	work = arena.Make[trace.Ref](l.Arena, l.Device.Len())[:0]
	l.Busy = make([]bool, len(l.Tracks))
	for ref, r := range l.Device.All() {
		if r.Kind() == trace.DeviceAnnotation {
			if step := marks[r.Name]; step != nil {
				found = append(found, l.locate(*step, r))
			}
			continue
		}
		work = append(work, ref)
		window.Include(r)
		if Fills(r) {
			span.Include(r)
			l.Busy[r.Track()] = true
		}
		launches.want(l.Rank(r), r.Correlation)
		operators.want(l.Rank(r), ownerID(r))
	}
	l.Window, l.Span = window, span
	return work, found
}

// ownerID returns the id of the operator that a launch or some device work belongs to, or 0.
func ownerID(r *trace.Record) int64 {
	if !tally.CanBeOwned(r) {
		return 0
	}
	return r.ExternalID()
}

func (l *Timeline) indexOperators(marks stepNames, byID *index) (found []steps.Step) {
	var all blocks
	for ref, r := range l.Operators.All() {
		all.add(ref, r)
		if r.Kind() == trace.Annotation {
			l.Annotations = arena.Append(l.Arena, l.Annotations, ref)
		}
		if step := marks[r.Name]; step != nil {
			found = append(found, l.locate(*step, r))
		}
		offerOperator(byID.slot(l.Rank(r), r.ExternalID()), ref, r)
	}
	l.operatorBlocks = all
	return found
}

// offerOperator fills a slot of an index. If an annotation shares its id with an operator, the operator says more.
func offerOperator(slot *trace.Ref, ref trace.Ref, r *trace.Record) {
	if slot == nil {
		return
	}
	if *slot == None || r.Kind() == trace.Operator {
		*slot = ref
	}
}

func (l *Timeline) indexLaunches(byCorrelation *index) {
	var all blocks
	for ref, r := range l.Launches.All() {
		all.add(ref, r)
		slot := byCorrelation.slot(l.Rank(r), r.Correlation)
		if slot == nil || r.Kind() != trace.Launch {
			continue
		}
		// A call of the runtime may share its correlation with the driver's call inside it.
		if *slot == None || r.Start < l.Launches.At(*slot).Start {
			*slot = ref
		}
	}
	l.launchBlocks = all
}

// link finds the launch and the operator of each piece of work.
func (l *Timeline) link(work []trace.Ref, launches, operators *index) {
	l.began = slices.Repeat([]int64{math.MinInt64}, l.Ranks())
	l.firstCorrelation = slices.Repeat([]int64{math.MaxInt64}, l.Ranks())
	l.streamBegan = slices.Repeat([]int64{math.MaxInt64}, len(l.Tracks))
	l.work = arena.Make[Links](l.Arena, len(work))
	for i, ref := range work {
		r := l.Device.At(ref)
		rank := l.Rank(r)
		launch := launches.find(rank, r.Correlation)
		l.work[i] = Links{ref, launch, operators.find(rank, ownerID(r)), Outside}
		if launch == None || !Fills(r) {
			continue
		}
		l.firstCorrelation[rank] = min(l.firstCorrelation[rank], r.Correlation)
		l.streamBegan[r.Track()] = min(l.streamBegan[r.Track()], r.Start)
		if l.began[rank] == math.MinInt64 {
			l.began[rank], l.anyLaunched = r.Start, true
		}
	}
}

// OperatorsOf returns the operator that each of some launches belongs to, or None.
func (l *Timeline) OperatorsOf(launches []trace.Ref) []trace.Ref {
	byID := newIndex(l.Trace)
	for _, ref := range launches {
		launch := l.Launches.At(ref)
		byID.want(l.Rank(launch), ownerID(launch))
	}
	for ref, r := range l.Operators.All() {
		offerOperator(byID.slot(l.Rank(r), r.ExternalID()), ref, r)
	}
	operators := arena.Make[trace.Ref](l.Arena, len(launches))
	for i, ref := range launches {
		launch := l.Launches.At(ref)
		operators[i] = byID.find(l.Rank(launch), ownerID(launch))
	}
	return operators
}

// A Work is a kernel, a copy, a memset or a wait on a device. It and its Links have at most four
// fields each, so that the compiler keeps them in registers.
type Work struct {
	*trace.Record
	Links
}

// Links tie a piece of work to the rest of its trace.
type Links struct {
	Ref      trace.Ref // in Device
	Launch   trace.Ref // in Launches, or None
	Operator trace.Ref // in Operators, or None
	Step     int32     // in Steps, or Outside
}

// All yields the device work in order of start.
func (l *Timeline) All() iter.Seq[Work] {
	return func(yield func(Work) bool) {
		for _, links := range l.work {
			if !yield(Work{l.Device.At(links.Ref), links}) {
				return
			}
		}
	}
}

// Len returns the number of pieces of device work.
func (l *Timeline) Len() int { return len(l.work) }

// At returns the work at a position in the order of All.
func (l *Timeline) At(i int) Work { return Work{l.Device.At(l.work[i].Ref), l.work[i]} }

// Fills reports whether a record keeps a device busy at a known time.
func Fills(r *trace.Record) bool { return r.Occupies() && !r.IsZeroed() }

// Began returns the start of the first work of the record's rank that has a launch, or the smallest time if none has.
func (l *Timeline) Began(r *trace.Record) int64 { return l.began[l.Rank(r)] }

// BeforeProfile reports whether the work was launched before the profile began.
func (l *Timeline) BeforeProfile(w Work) bool {
	began := l.Began(w.Record)
	if w.Launch != None || w.Operator != None || w.IsZeroed() || began == math.MinInt64 {
		return false
	}
	if w.Start < began {
		return true
	}
	// The profile's first work may overtake earlier work on another stream. Correlation ids rise
	// in the order of the launches, so they still tell which was launched first.
	launchedFirst := w.Correlation > 0 && w.Correlation < l.firstCorrelation[l.Rank(w.Record)]
	return launchedFirst && w.Start < l.streamBegan[w.Track()]
}
