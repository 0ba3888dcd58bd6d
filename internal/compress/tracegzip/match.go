package tracegzip

// A field is a stretch of text and the number after it. Most fields of a trace have the same text
// as a recent field, so one guess for each field finds nearly all matches.
//
// A block is matched one chunk at a time, in three passes: findNumbers, guessDistances and
// matchFields. The first two have almost no branches that depend on the data. They do the slow
// arithmetic ahead of the third, which therefore recovers quickly from a mispredicted branch.
//
// The output is correct whatever the guesses are. Three rules ensure that: a distance is within the
// window, a match covers only bytes that were compared, and no match is shorter than
// minUsefulMatch.

const (
	// chunkSize is small enough that all three passes work in the cache.
	chunkSize = 16 << 10
	// fieldSlots has room for the field before a chunk, for a field in every eight bytes, and for
	// eight more that the assembly may write. The rest keeps the arrays from starting a multiple of
	// 4 KiB apart, where they would compete for the same sets of the cache.
	fieldSlots = 1 + chunkSize/8 + 8 + 400
)

// A matcher turns a block into tokens.
type matcher struct {
	in    *input
	end   int // of the block
	done  int // the bytes before this position have their tokens
	count int // of the tokens
	found int // the number of matches that search has found

	// lastStart and lastCount are the values that done and count had just before the latest match.
	lastStart, lastCount int

	byText   fieldTable // where a field with this text began
	byBoth   fieldTable // where a field with this text began after the same eight bytes
	byDigits table      // where a long number ended with these eight bytes
	short    table      // for search
	long     table      // for search

	// The next three arrays describe the fields of a chunk, from index 1 on.
	// numbers[0] belongs to the last field before the chunk.
	numbers   [fieldSlots]uint32 // where the number starts
	texts     [fieldSlots]uint32 // where the text starts
	distances [fieldSlots]uint32 // how far back the same text probably is
	scratch   guessScratch       //nolint:unused // The assembly uses it.

	// A block never has more tokens than bytes, but up to 16 are written past the end.
	tokens [blockSize + 16]token
}

// tokenize returns the tokens of in[history:end]. It reports false if the general encoder would
// compress the block much better.
func (m *matcher) tokenize(in *input, end int) ([]token, bool) {
	m.in, m.end, m.found = in, end, 0
	m.done, m.count = history, 0
	m.lastStart, m.lastCount = history, 0
	m.byText, m.byBoth = fieldTable{}, fieldTable{}
	m.byDigits, m.short, m.long = table{}, table{}, table{}
	m.renew(history-window, history) // lets search find the text before the block

	// Fields are matched only well before the end, so that the hot loops need not check for it.
	// The padding is as long as the rest of a group of findNumbers, and a match after that.
	last := end - padding
	m.numbers[0] = history
	for p := history; p < last; p += chunkSize {
		stop := min(p+chunkSize, last)
		m.matchChunk(p, stop)
		if m.isDoingBadly(stop) {
			return nil, false
		}
	}
	m.searchAll(end)
	return m.tokens[:m.count], true
}

// isDoingBadly reports whether the block up to p has too many literals, or too much text that no
// field repeats. The limits include an allowance of an eighth of the block, because the tables of
// fields start empty.
func (m *matcher) isDoingBadly(p int) bool {
	const bytesPerToken, bytesPerSearchedMatch = 4, 64
	size := p - history + (m.end-history)/8
	tokens := m.count + max(p-m.done, 0) // literals are added only with the match after them
	return tokens*bytesPerToken > size || m.found*bytesPerSearchedMatch > size
}

func (m *matcher) matchChunk(p, stop int) {
	last := findNumbers(m.in, p, stop, m.numbers[1:])
	if last == 0 {
		m.searchAll(stop)
		return
	}
	guessDistances(m, last)
	matchFields(m, last)
	m.numbers[0] = m.numbers[last]
}

// searchAll searches all text before stop, and adds the bytes that remain as literals.
func (m *matcher) searchAll(stop int) {
	search(m, m.done, stop)
	m.addLiterals(max(stop, m.done))
}
