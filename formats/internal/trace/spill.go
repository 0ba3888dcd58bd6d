package trace

import (
	"runtime/debug"

	"github.com/aftertrace/aftertrace/formats/internal/arena"
)

// Spill moves the list's records to the scratch file, if its arena spills. The last chunk stays,
// since records may still be added to it. Pointers to the moved records must not be written to.
func (l *List) Spill() {
	if l.spilled < len(l.chunks)-1 && l.arena.Spilling() {
		l.spillChunks(len(l.chunks) - 1)
	}
}

// spillChunks moves the chunks before end. If the scratch file fails, they stay where they are, and
// the reader learns of it from the Budget.
func (l *List) spillChunks(end int) {
	l.mapped = l.arena
	for i := l.spilled; i < end; i++ {
		l.chunks[i] = arena.Store(l.arena, l.chunks[i])
		l.details[i] = arena.Store(l.arena, l.details[i])
		l.collectives[i] = arena.Store(l.arena, l.collectives[i])
		l.nodes[i] = arena.Store(l.arena, l.nodes[i])
		l.allocations[i] = arena.Store(l.arena, l.allocations[i])
		l.sizes[i] = arena.Store(l.arena, l.sizes[i])
		if l.arena.Err() != nil {
			return
		}
		l.spilled++
	}
}

// Spill calls List.Spill on each list.
func (e *Events) Spill() {
	for _, list := range e.lists() {
		list.Spill()
	}
}

// Settle counts the memory that the next part of the analysis will take. If the trace spills, it
// moves the records, and makes room for that part in the scratch file, so that a full disk is found
// now.
//
// It must be called once all records have been added, and may be called again whenever no other
// goroutine uses them. Between those calls, the trace does not begin to spill.
func (t *Trace) Settle(next Cost) error {
	b := t.Budget
	b.isShared.Store(false)
	defer b.isShared.Store(true)
	b.others.Add(next.Others)
	err := b.TakeSpillable(next.Spillable)
	if exceeded := OutOfMemory(err); exceeded != nil {
		exceeded.Extrapolate(b, 1, 1)
	}
	if err != nil || !t.Arena.Spilling() {
		return err
	}
	t.Spill()
	// The heap would keep the records' memory, which the mapped pages are about to need.
	debug.FreeOSMemory()
	return t.Arena.Reserve(int(next.Indexes + next.Spillable))
}

// Discard drops the records, and frees the scratch file at once.
func (t *Trace) Discard() {
	t.Events = Events{}
	t.Arena.Close()
}
