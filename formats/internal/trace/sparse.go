package trace

import (
	"hash/maphash"

	"github.com/aftertrace/aftertrace/formats/internal/arena"
)

// A sparseMap holds ids that lie too far apart for pages. It stands in for a Go map, which could not
// spill. Each stretch of ids has a small hash table of its own, so that ids which are used one after
// another lie close together in the scratch file.
type sparseMap[V any] struct {
	arena     *arena.Arena
	seed      maphash.Seed
	stretches map[idKey]*hashTable[V]
	// rest takes the new stretches once those have proved to be nearly empty too. It is nil until then.
	rest   *hashTable[V]
	latest *hashTable[V] // of the last new stretch
	slots  int
}

const stretchBits = 16

func newSparseMap[V any](a *arena.Arena) *sparseMap[V] {
	return &sparseMap[V]{
		arena: a, seed: maphash.MakeSeed(), stretches: map[idKey]*hashTable[V]{}, latest: &hashTable[V]{},
	}
}

func (m *sparseMap[V]) tableOf(rank uint32, id int64) *hashTable[V] {
	if table := m.stretches[idKey{int64(rank), id >> stretchBits}]; table != nil {
		return table
	}
	return m.rest
}

func (m *sparseMap[V]) find(rank uint32, id int64) (value V) {
	if table := m.tableOf(rank, id); table != nil {
		return m.probe(table, rank, id).value
	}
	return value
}

func (m *sparseMap[V]) slot(rank uint32, id int64) *V {
	m.slots++
	table := m.tableOf(rank, id)
	if table == nil {
		table = m.addTable(rank, id)
	}
	if 2*table.count >= len(table.entries) {
		m.resize(table, 2*len(table.entries))
	}
	entry := m.probe(table, rank, id)
	if entry.rankPlusOne == 0 {
		entry.id, entry.rankPlusOne = id, rank+1
		table.count++
	}
	return &entry.value
}

func (m *sparseMap[V]) addTable(rank uint32, id int64) *hashTable[V] {
	const freeStretches, leastPerStretch, smallest = 256, 32, 16
	table := &hashTable[V]{}
	// A stretch is likely to hold as many ids as the one before.
	size := smallest
	for size <= 2*m.latest.count {
		size *= 2
	}
	m.resize(table, size)
	if len(m.stretches) < freeStretches+m.slots/leastPerStretch {
		m.stretches[idKey{int64(rank), id >> stretchBits}], m.latest = table, table
	} else {
		m.rest = table
	}
	return table
}

// A hashTable probes linearly, and is at most half full.
type hashTable[V any] struct {
	entries []hashEntry[V] // a power of two
	count   int
}

type hashEntry[V any] struct {
	id          int64
	rankPlusOne uint32 // 0 if the entry is unused
	value       V
}

// probe returns the entry of an id, or the unused one where it belongs.
func (m *sparseMap[V]) probe(table *hashTable[V], rank uint32, id int64) *hashEntry[V] {
	for i := maphash.Comparable(m.seed, idKey{int64(rank), id}); ; i++ {
		entry := &table.entries[i&uint64(len(table.entries)-1)]
		arena.Touch(m.arena, entry)
		if entry.rankPlusOne == 0 || entry.id == id && entry.rankPlusOne == rank+1 {
			return entry
		}
	}
}

func (m *sparseMap[V]) resize(table *hashTable[V], size int) {
	old := table.entries
	table.entries = arena.Make[hashEntry[V]](m.arena, size)
	for piece := range arena.Pieces(m.arena, old) {
		for _, entry := range piece {
			if entry.rankPlusOne != 0 {
				*m.probe(table, entry.rankPlusOne-1, entry.id) = entry
			}
		}
	}
}
