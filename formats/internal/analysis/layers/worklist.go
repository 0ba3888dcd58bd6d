package layers

import (
	"cmp"
	"math"
	"slices"

	"github.com/aftertrace/aftertrace/formats/internal/analysis/timeline"
	"github.com/aftertrace/aftertrace/formats/internal/arena"
	"github.com/aftertrace/aftertrace/internal/producer/steps"
)

// A workList is the kernels, copies and memsets of one step on one device, in order of launch.
type workList struct {
	step      int32 // timeline.Outside if the trace marks no steps
	kind      steps.Kind
	positions []int32 // in the timeline
	// stream is the track of the first work, and hasManyStreams says that there are others.
	stream         uint32
	hasManyStreams bool

	// These are set by read. durations and the sequence's kernels run beside positions.
	durations []int64
	sequence  *distinctSequence

	// These are set by findPasses.
	passes []pass
	source string
}

// splitWork returns the lists in order of their first work. In a trace with steps, it leaves out
// the work that no step launched.
func splitWork(l *timeline.Timeline) (lists []*workList) {
	type listKey struct {
		step   int32
		device string
	}
	byKey := map[listKey]*workList{}
	latest := make([]*workList, len(l.Tracks)) // by track, to save most look-ups
	for i := range l.Len() {
		w := l.At(i)
		if !timeline.Fills(w.Record) || w.Step == timeline.Outside && len(l.Steps) > 0 {
			continue
		}
		list := latest[w.Track()]
		if list == nil || list.step != w.Step {
			key := listKey{w.Step, l.Tracks[w.Track()].Process}
			if byKey[key] == nil {
				byKey[key] = newWorkList(l, w, list)
				lists = append(lists, byKey[key])
			}
			list = byKey[key]
			list.hasManyStreams = list.hasManyStreams || list.stream != w.Track()
			latest[w.Track()] = list
		}
		list.positions = arena.Append(l.Arena, list.positions, int32(i))
	}
	return lists
}

// newWorkList returns an empty list for the step of some work. previous is the list that the
// work's stream last added to, or nil.
func newWorkList(l *timeline.Timeline, w timeline.Work, previous *workList) *workList {
	list := &workList{step: w.Step, kind: steps.Plain, stream: w.Track()}
	if w.Step != timeline.Outside {
		list.kind = l.Steps[w.Step].Kind
	}
	if previous != nil && previous.stream == w.Track() { // Most steps are as long as the last.
		list.positions = arena.Make[int32](l.Arena, len(previous.positions))[:0]
	}
	return list
}

// read puts the list in order, and looks up its durations and its sequence of kernels.
func (list *workList) read(l *timeline.Timeline, kernels *kernelReader, sorter *launchSorter) {
	if list.hasManyStreams {
		sorter.sort(l, list.positions)
	}
	kernels.start(len(list.positions))
	list.durations = arena.Make[int64](l.Arena, len(list.positions))
	for i, position := range list.positions {
		w := l.At(int(position))
		list.durations[i] = w.Self()
		kernels.add(w)
	}
	list.sequence = kernels.finish()
}

// A launchSorter undoes the races between streams, which would make every step a new sequence.
// It uses its memory again for each list.
type launchSorter struct{ order []launched }

type launched struct {
	time     int64
	position int32
}

// sort puts positions in order of launch. The work of one graph launch stays in order of start, and
// so does work without a launch.
func (s *launchSorter) sort(l *timeline.Timeline, positions []int32) {
	s.order = arena.Grow(l.Arena, s.order[:0], len(positions))
	time, isSorted := int64(math.MinInt64), true
	for _, position := range positions {
		if launchTime, isKnown := l.LaunchTime(l.At(int(position))); isKnown {
			isSorted = isSorted && launchTime >= time
			time = launchTime
		}
		s.order = append(s.order, launched{time, position})
	}
	if isSorted {
		return
	}
	slices.SortFunc(s.order, arena.Touching(l.Arena, func(a, b launched) int {
		if a.time != b.time {
			return cmp.Compare(a.time, b.time)
		}
		return cmp.Compare(a.position, b.position)
	}))
	for i := range s.order {
		arena.Touch(l.Arena, &s.order[i])
		positions[i] = s.order[i].position
	}
}

// time adds up the durations of a part of the list.
func (list *workList) time(from, to int) (ns int64) {
	for _, duration := range list.durations[from:to] {
		ns += duration
	}
	return ns
}
