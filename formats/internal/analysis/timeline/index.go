package timeline

import (
	"math/bits"

	"github.com/aftertrace/aftertrace/formats/internal/arena"
	"github.com/aftertrace/aftertrace/formats/internal/trace"
)

// An index finds records by their id. It holds only the ids that were announced with want, because
// device work refers to few of the ids that a profiler hands out. Any other id costs two bits.
//
// Call want for all ids first, and then slot for each record. Goroutines that only call find may
// each use their own copy.
type index struct {
	groups trace.IDMap[idGroup]
	refs   []trace.Ref
	wanted int
}

func newIndex(t *trace.Trace) *index { return &index{groups: trace.IDMap[idGroup]{Arena: t.Arena}} }

const (
	groupBits = 5
	groupSize = 1 << groupBits
)

// An idGroup stands for groupSize ids in a row.
type idGroup struct {
	wanted uint32 // a bit for each
	first  uint32 // the position in refs of the lowest wanted id, plus 1; 0 until the group has slots
}

func idBit(id int64) uint32 { return 1 << (id & (groupSize - 1)) }

func (g idGroup) position(id int64) int {
	return int(g.first) - 1 + bits.OnesCount32(g.wanted&(idBit(id)-1))
}

// want announces that an id will be looked up. It ignores 0, which stands for no id.
func (x *index) want(rank uint32, id int64) {
	if id == 0 {
		return
	}
	g := x.groups.Slot(rank, id>>groupBits)
	if g.wanted&idBit(id) == 0 {
		g.wanted |= idBit(id)
		x.wanted++
	}
}

// slot returns where the record of an id is to be kept, or nil if the id is not wanted.
// A slot holds None at first.
func (x *index) slot(rank uint32, id int64) *trace.Ref {
	g := x.groups.Find(rank, id>>groupBits)
	if g.wanted&idBit(id) == 0 {
		return nil
	}
	if g.first == 0 {
		g = x.makeRoom(rank, id)
	}
	return &x.refs[g.position(id)]
}

func (x *index) makeRoom(rank uint32, id int64) idGroup {
	if x.refs == nil {
		x.refs = arena.Make[trace.Ref](x.groups.Arena, x.wanted)[:0]
	}
	g := x.groups.Slot(rank, id>>groupBits)
	g.first = uint32(len(x.refs)) + 1
	for range bits.OnesCount32(g.wanted) {
		x.refs = append(x.refs, None)
	}
	return *g
}

// find returns the record of an id, or None.
func (x *index) find(rank uint32, id int64) trace.Ref {
	g := x.groups.Find(rank, id>>groupBits)
	if g.first == 0 || g.wanted&idBit(id) == 0 {
		return None
	}
	return x.refs[g.position(id)]
}
