package tracegzip

// minUsefulMatch is the shortest match that tends to be smaller than its literals.
const minUsefulMatch = 4

// addMatch adds a match for the bytes from p to end, which equal those at the distance. It first
// extends the match backwards. If that covers all of the previous match, the new match replaces it.
// The bytes that remain before the match become literals, and a match that is too long is cut.
//
// The position p must not be before m.done, and the extended match must have at least
// minUsefulMatch bytes from m.done on.
func (m *matcher) addMatch(p, end, distance int) {
	start := m.in.matchStart(p, distance, m.lastStart)
	// Only a match that grew by a word or more is considered, which spares the assembly the test.
	if start <= min(m.lastStart, p-8) && end-m.lastStart <= maxMatch {
		m.done, m.count = m.lastStart, m.lastCount
	}
	m.addLiterals(max(start, m.done))
	m.lastStart, m.lastCount = m.done, m.count

	n := min(end-m.done, maxMatch)
	m.tokens[m.count] = token(firstLength + n - minMatch)
	m.tokens[m.count+1] = token(firstDistance + distance - 1)
	m.done += n
	m.count += 2
}

// addLiterals adds the bytes from done to p as literals. It always writes eight at a time, which is
// cheaper than branching on their number.
func (m *matcher) addLiterals(p int) {
	for from, to := m.done, m.count; from < p; from, to = from+8, to+8 {
		b, t := (*[8]byte)(m.in[from:]), (*[8]token)(m.tokens[to:])
		t[0], t[1], t[2], t[3] = token(b[0]), token(b[1]), token(b[2]), token(b[3])
		t[4], t[5], t[6], t[7] = token(b[4]), token(b[5]), token(b[6]), token(b[7])
	}
	m.count += p - m.done
	m.done = p
}
