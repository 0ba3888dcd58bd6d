package trace

import (
	"hash/maphash"

	"github.com/aftertrace/aftertrace/formats/internal/arena"
)

const (
	pageBits = 8
	pageSize = 1 << pageBits
)

type idKey struct {
	rank uint32
	id   int64
}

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
	scattered *hashTable[V]
	slots     int
}

// Find returns the value of id, or the zero value.
func (m *IDMap[V]) Find(rank uint32, id int64) (value V) {
	if key := (idKey{rank, id >> pageBits}); key != m.lastKey {
		m.turnTo(key)
	}
	if m.last != nil {
		return m.last[id&(pageSize-1)]
	}
	if m.scattered != nil {
		return m.scattered.find(idKey{rank, id}).value
	}
	return value
}

// Slot returns the place of id's value, making it if need be. It is valid until the next call.
func (m *IDMap[V]) Slot(rank uint32, id int64) *V {
	m.slots++
	if key := (idKey{rank, id >> pageBits}); key != m.lastKey {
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
		m.scattered = &hashTable[V]{arena: m.Arena, seed: maphash.MakeSeed()}
	}
	return m.scattered.slot(idKey{rank, id})
}

// A hashTable stands in for a map, which could not spill. It probes linearly, and is at most half
// full.
type hashTable[V any] struct {
	arena   *arena.Arena
	seed    maphash.Seed
	entries []hashEntry[V] // a power of two
	count   int
}

type hashEntry[V any] struct {
	key    idKey
	isUsed bool
	value  V
}

// find returns the entry of a key, or the unused one where it belongs.
func (h *hashTable[V]) find(key idKey) *hashEntry[V] {
	for i := maphash.Comparable(h.seed, key); ; i++ {
		entry := &h.entries[i&uint64(len(h.entries)-1)]
		arena.Touch(h.arena, entry)
		if !entry.isUsed || entry.key == key {
			return entry
		}
	}
}

func (h *hashTable[V]) slot(key idKey) *V {
	if 2*h.count >= len(h.entries) {
		h.grow()
	}
	entry := h.find(key)
	if !entry.isUsed {
		entry.key, entry.isUsed = key, true
		h.count++
	}
	return &entry.value
}

func (h *hashTable[V]) grow() {
	old := h.entries
	h.entries = arena.Make[hashEntry[V]](h.arena, max(2*len(old), pageSize))
	for piece := range arena.Pieces(h.arena, old) {
		for _, entry := range piece {
			if entry.isUsed {
				*h.find(entry.key) = entry
			}
		}
	}
}
