package attribute

import (
	"cmp"
	"slices"

	"github.com/aftertrace/aftertrace/formats/internal/analysis/timeline"
	"github.com/aftertrace/aftertrace/formats/internal/arena"
	"github.com/aftertrace/aftertrace/formats/internal/trace"
)

// graphCalls holds the calls of a trace that matter for graphs.
type graphCalls struct {
	timeline *timeline.Timeline
	kinds    []trace.CallKind // by name
	// capturing holds all calls that matter to a capture, in order of start. It is nil if the trace
	// captures no graph.
	capturing []trace.Ref
	// launches holds the launches of graphs, in order of start.
	launches []*graphLaunch
	byRef    map[trace.Ref]*graphLaunch

	recentRef    trace.Ref // a graph's work mostly comes in one piece
	recentLaunch *graphLaunch
}

// A graphLaunch is one replay of a graph.
type graphLaunch struct {
	call  trace.Ref // in Launches
	work  []int32   // positions in the timeline
	owner trace.Ref // the operator that its work names, or timeline.None
}

// add adds the next piece of work to the launch, and returns the operator that owns the launch's
// work.
func (g *graphLaunch) add(a *arena.Arena, position int, w timeline.Work) trace.Ref {
	if len(g.work) == 0 {
		g.owner = w.Operator
	}
	g.work = arena.Append(a, g.work, int32(position))
	return g.owner
}

// sortByNode puts the work in the order of its graph node ids, and reports whether it could.
//
// The branches of a graph run side by side, so their starts do not give the order of the capture.
// CUDA seems to number the nodes as they are captured, but does not promise it. So the numbers must
// at least agree with the order on each stream, and package graphs checks them against the names.
func (g *graphLaunch) sortByNode(l *timeline.Timeline) bool {
	nodeAt := func(position int32) trace.Node { return l.NodeOf(l.At(int(position)).Ref) }
	first := nodeAt(g.work[0])
	if first.Number == 0 {
		return false
	}
	sorted := slices.Clone(g.work) // one graph is small
	slices.SortFunc(sorted, func(a, b int32) int {
		return cmp.Compare(nodeAt(a).Number, nodeAt(b).Number)
	})
	starts, previous := map[uint32]int64{}, uint32(0) // the starts are by stream
	for _, position := range sorted {
		w, node := l.At(int(position)), nodeAt(position)
		latest, seen := starts[w.Track()]
		if node.Number == previous || node.Graph != first.Graph || seen && w.Start < latest {
			return false
		}
		starts[w.Track()], previous = w.Start, node.Number
	}
	copy(g.work, sorted)
	return true
}

func findGraphCalls(l *timeline.Timeline) *graphCalls {
	c := &graphCalls{
		timeline: l, kinds: l.CallKinds(), byRef: map[trace.Ref]*graphLaunch{},
		recentRef: timeline.None,
	}
	if slices.Contains(c.kinds, trace.BeginCapture) {
		c.capturing = c.sorted(mattersToCapture)
		c.capturing = dropInnerCalls(l.Trace, c.capturing)
	}
	if !slices.Contains(c.kinds, trace.GraphLaunch) {
		return c
	}
	latest := map[uint32]*graphLaunch{} // by track
	for _, ref := range c.sorted(func(r trace.CallKind) bool { return r == trace.GraphLaunch }) {
		r := l.Launches.At(ref)
		if outer := latest[r.Track()]; outer == nil || !isInnerCall(r, l.Launches.At(outer.call)) {
			latest[r.Track()] = &graphLaunch{call: ref, owner: timeline.None}
			c.launches = append(c.launches, latest[r.Track()])
		}
		c.byRef[ref] = latest[r.Track()]
	}
	return c
}

func mattersToCapture(kind trace.CallKind) bool {
	return kind != trace.OtherCall && kind != trace.DeviceSync && kind != trace.StreamSync
}

// sorted returns the calls of the wanted kinds, in order of start.
func (c *graphCalls) sorted(wanted func(trace.CallKind) bool) (refs []trace.Ref) {
	for ref, r := range c.timeline.Launches.All() {
		if wanted(c.kinds[r.Name]) {
			refs = arena.Append(c.timeline.Arena, refs, ref)
		}
	}
	c.timeline.Launches.Sort(refs)
	return refs
}

// isInnerCall reports whether r is the call into the driver by which the runtime carries out outer.
func isInnerCall(r, outer *trace.Record) bool {
	return r.Name != outer.Name && outer.Encloses(r)
}

func dropInnerCalls(t *trace.Trace, refs []trace.Ref) []trace.Ref {
	latest := map[uint32]*trace.Record{} // by track
	kept := refs[:0]
	for _, ref := range refs {
		r := t.Launches.At(ref)
		if outer := latest[r.Track()]; outer == nil || !isInnerCall(r, outer) {
			latest[r.Track()] = r
			kept = append(kept, ref)
		}
	}
	return kept
}

// launchOf returns the graph launch that the work came from, or nil.
func (c *graphCalls) launchOf(w timeline.Work) *graphLaunch {
	if len(c.launches) == 0 || !w.Occupies() {
		return nil
	}
	if w.Launch != c.recentRef {
		c.recentRef, c.recentLaunch = w.Launch, c.byRef[w.Launch]
	}
	return c.recentLaunch
}
