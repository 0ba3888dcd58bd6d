package eventrows

import (
	"cmp"
	"iter"
	"slices"

	"github.com/aftertrace/aftertrace/formats/internal/analysis/timeline"
	"github.com/aftertrace/aftertrace/formats/internal/arena"
	"github.com/aftertrace/aftertrace/formats/internal/trace"
	"github.com/aftertrace/aftertrace/internal/events"
)

// A hostEvent is a record of Operators or of Launches. A list has under 2^31 places.
type hostEvent uint32

const launchBit hostEvent = 1 << 31

func (e hostEvent) isLaunch() bool { return e&launchBit != 0 }

func (e hostEvent) ref() trace.Ref { return trace.Ref(e &^ launchBit) }

// A hostOrder puts the host's events in the order of their rows, and finds their parents.
type hostOrder struct {
	timeline *timeline.Timeline
	// events has each event at the position of its id.
	events []hostEvent
	// operatorIDs and launchIDs have the id of each record, by its Ref.
	operatorIDs, launchIDs []uint32
	// launches are in the order of events, and owners has the operator that each names.
	launches, owners []trace.Ref
}

func newHostOrder(l *timeline.Timeline) *hostOrder {
	h := &hostOrder{
		timeline:    l,
		events:      arena.Make[hostEvent](l.Arena, l.Operators.Len()+l.Launches.Len())[:0],
		launches:    arena.Make[trace.Ref](l.Arena, l.Launches.Len())[:0],
		operatorIDs: arena.Make[uint32](l.Arena, l.Operators.Places()),
		launchIDs:   arena.Make[uint32](l.Arena, l.Launches.Places()),
	}
	every := func(*trace.Record) bool { return true }
	launches := l.Launches.ByTrack(len(l.Tracks), every)
	operators := l.Operators.ByTrack(len(l.Tracks), every)
	for _, track := range inFileOrder(operators, launches) {
		h.addThread(operators[track], launches[track])
	}
	h.owners = l.OperatorsOf(h.launches)
	return h
}

// inFileOrder returns the tracks that have records, by where their earliest record stands in the
// file. The tracks of the first list come first. A track's own number will not do, since it depends
// on which goroutine met the track first.
func inFileOrder(lists ...[][]trace.Ref) (tracks []int) {
	isListed := map[int]bool{}
	for _, byTrack := range lists {
		before := len(tracks)
		for track, refs := range byTrack {
			if len(refs) > 0 && !isListed[track] {
				tracks, isListed[track] = append(tracks, track), true
			}
		}
		slices.SortFunc(tracks[before:], func(a, b int) int { return cmp.Compare(byTrack[a][0], byTrack[b][0]) })
	}
	return tracks
}

// addThread merges the sorted operators and launches of one thread.
func (h *hostOrder) addThread(operators, launches []trace.Ref) {
	l := h.timeline
	for len(operators)+len(launches) > 0 {
		id := uint32(len(h.events))
		arena.Touch(l.Arena, &h.events[:id+1][id])
		isOperator := len(launches) == 0 ||
			len(operators) > 0 && comesFirst(l.Operators.At(operators[0]), l.Launches.At(launches[0]))
		if isOperator {
			h.events, h.operatorIDs[operators[0]] = append(h.events, hostEvent(operators[0])), id
			operators = operators[1:]
			continue
		}
		h.events, h.launchIDs[launches[0]] = append(h.events, hostEvent(launches[0])|launchBit), id
		h.launches, launches = append(h.launches, launches[0]), launches[1:]
	}
}

func comesFirst(operator, launch *trace.Record) bool {
	if operator.Start != launch.Start {
		return operator.Start < launch.Start
	}
	return operator.Dur >= launch.Dur
}

func (h *hostOrder) record(e hostEvent) *trace.Record {
	if e.isLaunch() {
		return h.timeline.Launches.At(e.ref())
	}
	return h.timeline.Operators.At(e.ref())
}

// all yields each event with the id of its parent, which is the innermost event around it on its
// thread. Some profilers number the threads of launches differently, so a launch with nothing
// around it gets the operator that it names.
func (h *hostOrder) all() iter.Seq2[hostEvent, int64] {
	type openEvent struct {
		id     int64
		record *trace.Record
	}
	return func(yield func(hostEvent, int64) bool) {
		var open []openEvent
		owners := h.owners
		for id, event := range h.events {
			r := h.record(event)
			for len(open) > 0 && !encloses(open[len(open)-1].record, r) {
				open = open[:len(open)-1]
			}
			parent := int64(events.None)
			if len(open) > 0 {
				parent = open[len(open)-1].id
			}
			if event.isLaunch() {
				if parent == events.None && owners[0] != timeline.None {
					parent = int64(h.operatorIDs[owners[0]])
				}
				owners = owners[1:]
			}
			if !yield(event, parent) {
				return
			}
			open = append(open, openEvent{int64(id), r})
		}
	}
}

// encloses reports whether r lies inside outer, which starts no later.
func encloses(outer, r *trace.Record) bool {
	return outer.Track() == r.Track() && r.Start < outer.End() && r.End() <= outer.End()
}
