package assemble

import "github.com/aftertrace/aftertrace/formats/internal/trace"

// link decides how device work finds its operator. If launches were recorded, it is the range
// around the launch. Otherwise ROCm has given the work the correlation of the range in which it was
// launched.
func (b *Builder) link() {
	t := b.Trace
	if t.Launches.Len() > 0 {
		t.OwnersByNesting = true
		creditOutermostCalls(t)
		return
	}
	for _, r := range t.Device.All() {
		r.SetExternalID(r.Correlation)
		r.Correlation = 0
	}
}

// creditOutermostCalls gives the work of an inner call to the call around it. If both a runtime and
// its driver were traced, work names the driver's call, and the runtime's launch would seem to have
// run nothing.
func creditOutermostCalls(t *trace.Trace) {
	outerOf := trace.IDMap[int64]{Arena: t.Arena}
	hasCorrelation := func(r *trace.Record) bool { return r.Correlation != 0 }
	for _, refs := range t.Launches.ByTrack(len(t.Tracks), hasCorrelation) {
		var outer *trace.Record
		for _, ref := range refs {
			call := t.Launches.At(ref)
			if outer != nil && outer.Encloses(call) {
				*outerOf.Slot(0, call.Correlation) = outer.Correlation
			} else {
				outer = call
			}
		}
	}
	for _, r := range t.Device.All() {
		if outer := outerOf.Find(0, r.Correlation); outer != 0 {
			r.Correlation = outer
		}
	}
}
