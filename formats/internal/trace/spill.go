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

// indexCost is the most bytes for each record that the indexes of the analysis were seen to take.
const indexCost = 48

// FinishReading must be called once all records have been added. If they have spilled, it makes
// room in the scratch file for their indexes, so that a full disk is found now.
func (t *Trace) FinishReading() error {
	t.Budget.mu.Lock()
	t.Budget.isRead = true
	t.Budget.mu.Unlock()
	if !t.Arena.Spilling() {
		return nil
	}
	t.Spill()
	// The heap would keep the records' memory, which the mapped pages are about to need.
	debug.FreeOSMemory()
	return t.Arena.Reserve(indexCost * (t.Len() + t.Modules.Len()))
}

// Discard drops the records, and frees the scratch file at once.
func (t *Trace) Discard() {
	t.Events = Events{}
	t.Arena.Close()
}
