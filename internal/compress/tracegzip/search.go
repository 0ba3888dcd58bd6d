package tracegzip

// Text that fields keep repeating stays within the window, but its entries in the search tables
// would expire. So a long match is entered into the tables again if it is the first to copy its
// text into a new renewal period. A new kernel's name can then be matched against parts of the
// names in use.
const (
	longMatch     = 128
	renewalPeriod = window / 2
	renewalStep   = 16
)

func (m *matcher) renew(p, end int) {
	for ; p < end; p += renewalStep {
		m.short.swap(shortHash(m.in.load64(p)), p)
	}
}

// shortPrime makes a hash depend only on the first five bytes of a word.
const shortPrime = prime1 << 24 & (1<<64 - 1)

func shortHash(bytes uint64) uint64 { return bytes * shortPrime }

// searchGo is an ordinary greedy search, for text that no recent field has. It looks for matches at
// each position from p to stop that is not covered yet. The position p must not be before m.done.
//
// The table m.short is keyed by five bytes. The table m.long is keyed by sixteen, and holds only
// the starts of matches.
func searchGo(m *matcher, p, stop int) {
	in := m.in
	for p < stop {
		bytes := in.load64(p)
		distance := m.short.swap(shortHash(bytes), p)
		if in.load32(p-distance) != uint32(bytes) {
			p++
			continue
		}
		next := word(in.from(p)[8:])
		if far := m.long.swap((bytes*prime1+next)*prime2, p); in.load64(p-far) == bytes {
			distance = far
		}
		end := min(p+in.matchLength(p, distance), m.end)
		if end-p < minUsefulMatch {
			return // only the end of the block makes it so short
		}
		// Entering two of the positions that the match skips gains nearly as much as entering all.
		m.short.swap(shortHash(bytes>>8), p+1)
		m.short.swap(shortHash(bytes>>24), p+3)
		m.addMatch(p, end, distance)
		m.found++
		p = m.done
	}
}
