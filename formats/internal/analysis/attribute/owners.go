package attribute

import (
	"slices"

	"github.com/aftertrace/aftertrace/formats/internal/analysis/timeline"
	"github.com/aftertrace/aftertrace/formats/internal/arena"
	"github.com/aftertrace/aftertrace/formats/internal/trace"
	"github.com/aftertrace/aftertrace/internal/combine/graphs"
)

// Owners says for each piece of device work what Trace adds up: the site that its time goes to.
// It is not safe for concurrent use.
type Owners struct {
	sites *sites
	list  []graphs.Site
	// These give the position in list.
	byKey  map[siteKey]int64
	bySite map[graphs.Site]int64
	// These run beside the work of the timeline. slots is nil if no graph is left unexplained.
	ofWork []int32
	slots  []int64
}

// FindOwners returns the owners of a trace's work. name is the trace's path.
func FindOwners(l *timeline.Timeline, name string) *Owners {
	o := &Owners{
		sites: newSites(l), byKey: map[siteKey]int64{}, bySite: map[graphs.Site]int64{},
		ofWork: arena.Repeat[int32](l.Arena, graphs.None, l.Len()),
	}
	attributeWork(l, name, o.sites, o)
	return o
}

// OfWork returns the site of the work at a position in the timeline, or nil if it has none.
func (o *Owners) OfWork(position int) *graphs.Site {
	if o.ofWork[position] == graphs.None {
		return nil
	}
	return &o.list[o.ofWork[position]]
}

// OfOperator returns the site of a record of Operators.
func (o *Owners) OfOperator(operator trace.Ref) *graphs.Site {
	index := o.indexOfOperator(operator)
	return &o.list[index]
}

// Slot returns the graphs.Replay.Slot of the work at a position, if the captures in another trace
// may explain it, and otherwise graphs.None.
func (o *Owners) Slot(position int) int64 {
	if o.slots == nil {
		return graphs.None
	}
	return o.slots[position]
}

func (o *Owners) indexOfOperator(operator trace.Ref) int32 {
	key := o.sites.keyOf(operator)
	return int32(indexOf(&o.list, o.byKey, key, func() graphs.Site { return o.sites.describe(key) }))
}

func (o *Owners) indexOfSite(site graphs.Site) int32 {
	return int32(indexOf(&o.list, o.bySite, site, func() graphs.Site { return site }))
}

// The methods from here on do nothing if o is nil, which is so when only the sums are wanted.

func (o *Owners) noteOperator(position int, operator trace.Ref) {
	if o != nil {
		o.ofWork[position] = o.indexOfOperator(operator)
	}
}

func (o *Owners) noteLabel(position int, module string) {
	if o != nil {
		o.ofWork[position] = o.indexOfSite(graphs.LabelledSite(module))
	}
}

// noteExplained gives the work of a replay the sites that the trace's own captures name.
func (o *Owners) noteExplained(r replay, shares []graphs.Share) {
	if o == nil {
		return
	}
	sites := slices.Repeat([]int32{graphs.None}, len(r.durations))
	for _, share := range shares {
		sites[share.Position] = o.indexOfSite(share.Site)
	}
	o.eachWork(r, func(position int32, inReplay int) {
		if sites[inReplay] != graphs.None {
			o.ofWork[position] = sites[inReplay]
		}
	})
}

// noteUnexplained gives the work of a replay its slots in the stored form of that replay.
func (o *Owners) noteUnexplained(r replay, stored graphs.Replay) {
	if o == nil {
		return
	}
	if o.slots == nil {
		o.slots = arena.Repeat[int64](o.sites.timeline.Arena, graphs.None, len(o.ofWork))
	}
	first := stored.Slot()
	o.eachWork(r, func(position int32, inReplay int) { o.slots[position] = first + int64(inReplay) })
}

// eachWork calls visit for all work that the replay adds up, with its position in the timeline and
// in the replay's durations.
func (o *Owners) eachWork(r replay, visit func(position int32, inReplay int)) {
	for _, launches := range r.steps {
		inReplay := 0
		for _, launch := range launches {
			for _, position := range launch.work {
				arena.Touch(o.sites.timeline.Arena, &o.ofWork[position])
				visit(position, inReplay)
				inReplay++
			}
		}
	}
}
