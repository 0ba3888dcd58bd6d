package trace

const pageBits = 5

type pageKey struct {
	rank uint32
	page int64
}

// An IDMap maps the ids of each rank to values. Profilers count ids up, so it
// keeps runs of them in pages and remembers the last page: most look-ups then
// cost no hashing. The zero value is empty.
//
// A copy shares the values but not that memory, so goroutines that only call
// Find may each use their own copy.
type IDMap[V any] struct {
	pages   map[pageKey]*[1 << pageBits]V
	lastKey pageKey
	last    *[1 << pageBits]V
}

// Find returns the value of id, or the zero value.
func (m *IDMap[V]) Find(rank uint32, id int64) (value V) {
	if key := (pageKey{rank, id >> pageBits}); key != m.lastKey || m.last == nil {
		m.lastKey, m.last = key, m.pages[key]
		if m.last == nil {
			return value
		}
	}
	return m.last[id&(1<<pageBits-1)]
}

// Slot returns the place of id's value, making it if need be.
func (m *IDMap[V]) Slot(rank uint32, id int64) *V {
	if key := (pageKey{rank, id >> pageBits}); key != m.lastKey || m.last == nil {
		m.lastKey, m.last = key, m.pages[key]
		if m.last == nil {
			if m.pages == nil {
				m.pages = map[pageKey]*[1 << pageBits]V{}
			}
			m.last = new([1 << pageBits]V)
			m.pages[key] = m.last
		}
	}
	return &m.last[id&(1<<pageBits-1)]
}
