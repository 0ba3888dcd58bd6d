// Package tally turns the records of a trace into the rows of PyTorch's table. It finds each
// event's owner and parent, and from those the self and total times. docs/table.md states the
// rules.
package tally

import (
	"cmp"
	"sort"

	"github.com/aftertrace/aftertrace/formats/internal/trace"
)

// Relink gives launches and device work their owners, in the traces that do not name them. The
// owner is the innermost operator around the launch, on the launch's own thread.
func Relink(t *trace.Trace) {
	if !t.OwnersByNesting && !lacksOwners(t) {
		return
	}
	t.Launches.BreakTiesByCorrelation()
	owners := trace.IDMap[int64]{Arena: t.Arena}
	operators := t.Operators.ByTrack(len(t.Tracks), func(r *trace.Record) bool {
		return r.Kind() == trace.Operator
	})
	for track, launches := range t.Launches.ByTrack(len(t.Tracks), CanBeOwned) {
		var open []*trace.Record
		waiting := operators[track]
		for _, ref := range launches {
			launch := t.Launches.At(ref)
			for len(waiting) > 0 && t.Operators.At(waiting[0]).Start <= launch.Start {
				// A new operator hides the earlier ones that end no later. So the ends of the
				// operators in open always fall.
				op := t.Operators.At(waiting[0])
				open = append(open[:lasting(open, op.End()+1)], op)
				waiting = waiting[1:]
			}
			if n := lasting(open, launch.End()); n > 0 && launch.Correlation != 0 {
				*owners.Slot(t.Rank(launch), launch.Correlation) = open[n-1].ExternalID()
			}
		}
	}
	for _, list := range []*trace.List{&t.Launches, &t.Device} {
		for _, r := range list.All() {
			if CanBeOwned(r) {
				r.SetExternalID(owners.Find(t.Rank(r), r.Correlation))
			}
		}
	}
}

// lacksOwners reports whether no launch and no device work of a PyTorch trace names an operator.
// The cupti_monitor backend writes no external ids for them, and some versions of 2023 and 2024
// only repeat the correlation there.
func lacksOwners(t *trace.Trace) bool {
	if !t.Header.KinetoIDs || t.Launches.Len()+t.Device.Len() == 0 {
		return false
	}
	for _, list := range []*trace.List{&t.Launches, &t.Device} {
		for _, r := range list.All() {
			if id := r.ExternalID(); CanBeOwned(r) && id != 0 && id != r.Correlation {
				return false
			}
		}
	}
	return true
}

// lasting returns how many operators of open end at the given time or later.
func lasting(open []*trace.Record, time int64) int {
	return sort.Search(len(open), func(i int) bool { return open[i].End() < time })
}

// CanBeOwned reports whether the record is of a kind whose external id names its operator.
func CanBeOwned(r *trace.Record) bool {
	return r.Kind() == trace.Launch || r.IsLaunched()
}

// A thread holds the host records that nest together, in order of start.
type thread struct {
	operators, launches []trace.Ref
}

// links ties launches and device work to operators.
type links struct {
	counts []int               // of the operators, by track
	tracks trace.IDMap[uint32] // of each operator, plus 1
	main   map[uint32]uint32   // each rank's main track
	start  int64               // of the first operator
}

func (l *links) indexOperators(t *trace.Trace) {
	l.main = map[uint32]uint32{}
	counts := make([]int, len(t.Tracks))
	l.counts = counts
	l.start, l.tracks.Arena = trace.MaxTime, t.Arena
	for _, r := range t.Operators.All() {
		track, rank := r.Track(), t.Rank(r)
		if counts[track] == 0 {
			l.offerAsMain(t, track)
		}
		counts[track]++
		l.start = min(l.start, r.Start)
		if r.ExternalID() != 0 {
			*l.tracks.Slot(rank, r.ExternalID()) = track + 1
		}
	}
}

// offerAsMain makes a track the main thread of its rank if the rank has none yet, or if the track
// is the first whose tid equals its pid.
func (l *links) offerAsMain(t *trace.Trace, track uint32) {
	rank := t.Tracks[track].Rank
	main, ok := l.main[rank]
	isBetter := t.Tracks[track].IsMain() && !t.Tracks[main].IsMain()
	if !ok || isBetter {
		l.main[rank] = track
	}
}

// groupOperators returns the operators of each track in order.
func (l *links) groupOperators(t *trace.Trace, names *names) [][]trace.Ref {
	groups := make([]trace.Group, len(t.Tracks))
	for track, n := range l.counts {
		groups[track] = t.Operators.NewGroup(n)
	}
	for ref, r := range t.Operators.All() {
		if !names.dropped[r.Name] {
			groups[r.Track()].Add(&t.Operators, ref, r)
		}
	}
	return t.Operators.Sorted(groups)
}

// groupLaunches puts each launch on its operator's thread, or else on the main thread. It returns
// the launches of each track in order, and the count for Result.Orphans.
func (l *links) groupLaunches(t *trace.Trace, names *names) (byTrack [][]trace.Ref, orphans int) {
	groups := make([]trace.Group, len(t.Tracks))
	tracks, lastOrphan := l.tracks, int64(0)
	mains := make([]uint32, len(t.Tracks)) // by the launch's own track, plus 1
	for ref, r := range t.Launches.All() {
		if names.dropped[r.Name] {
			continue
		}
		rank, track := t.Rank(r), uint32(0)
		if r.ExternalID() != 0 && CanBeOwned(r) {
			track = tracks.Find(rank, r.ExternalID())
			if track == 0 && r.ExternalID() != lastOrphan && l.namesAnOperator(r) {
				orphans, lastOrphan = orphans+1, r.ExternalID()
			}
		}
		if t.OwnersByNesting { // such a trace has each launch on its true thread
			track = r.Track() + 1
		}
		if track == 0 && mains[r.Track()] == 0 {
			if _, ok := l.main[rank]; !ok {
				l.main[rank] = r.Track()
			}
			mains[r.Track()] = l.main[rank] + 1
		}
		groups[cmp.Or(track, mains[r.Track()])-1].Add(&t.Launches, ref, r)
	}
	return t.Launches.Sorted(groups), orphans
}

// namesAnOperator reports whether a launch's external id ought to be that of an operator in the
// trace. Some versions of Kineto give a launch without an operator its correlation as that id.
func (l *links) namesAnOperator(launch *trace.Record) bool {
	return launch.Start > l.start && launch.ExternalID() != launch.Correlation
}
