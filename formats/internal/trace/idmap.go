package trace

import (
	"github.com/aftertrace/aftertrace/formats/internal/arena"
)

const (
	pageBits = 8
	pageSize = 1 << pageBits
)

// An idKey has no padding, so a map hashes and compares it in one piece.
type idKey struct{ rank, id int64 }

// An IDMap maps the ids of each rank to values. Profilers count ids up, so it
// keeps runs of them in pages and remembers the last page: most look-ups then
// cost no hashing. The zero value is empty.
//
// A copy shares the values but not that memory, so goroutines that only call
// Find may each use their own copy.
type IDMap[V any] struct {
	// Arena holds the values, if it is set. V must then hold no pointer.
	Arena *arena.Arena

	pages   map[idKey]*[pageSize]V
	lastKey idKey
	last    *[pageSize]V
	unused  [][pageSize]V // pages are made several at a time
	// Scattered ids would take a page each. Once the pages are mostly empty, new ids go here.
	scattered *sparseMap[V]
	slots     int
}

// Find returns the value of id, or the zero value.
func (m *IDMap[V]) Find(rank uint32, id int64) (value V) {
	if key := (idKey{int64(rank), id >> pageBits}); key != m.lastKey {
		m.turnTo(key)
	}
	if m.last != nil {
		return m.last[id&(pageSize-1)]
	}
	if m.scattered != nil {
		return m.scattered.find(rank, id)
	}
	return value
}

// Slot returns the place of id's value, making it if need be. It is valid until the next call.
func (m *IDMap[V]) Slot(rank uint32, id int64) *V {
	m.slots++
	if key := (idKey{int64(rank), id >> pageBits}); key != m.lastKey {
		m.turnTo(key)
	}
	if m.last == nil {
		return m.add(rank, id)
	}
	return &m.last[id&(pageSize-1)]
}

func (m *IDMap[V]) turnTo(page idKey) {
	m.lastKey, m.last = page, m.pages[page]
	if m.last != nil {
		arena.Touch(m.Arena, m.last)
	}
}

func (m *IDMap[V]) add(rank uint32, id int64) *V {
	const freePages, leastPerPage = 256, pageSize / 16
	if m.scattered == nil && len(m.pages) < freePages+m.slots/leastPerPage {
		if m.pages == nil {
			m.pages = map[idKey]*[pageSize]V{}
		}
		if len(m.unused) == 0 {
			const mostAtOnce = 128
			m.unused = arena.Make[[pageSize]V](m.Arena, min(len(m.pages)+1, mostAtOnce))
		}
		m.pages[m.lastKey], m.unused = &m.unused[0], m.unused[1:]
		m.turnTo(m.lastKey)
		return &m.last[id&(pageSize-1)]
	}
	if m.scattered == nil {
		m.scattered = newSparseMap[V](m.Arena)
	}
	return m.scattered.slot(rank, id)
}
