//go:build !purego

package tracegzip

// useAssembly changes only the speed: the bytes are the same without it. Every arm64 processor has
// NEON, so only tests turn it off.
var useAssembly = true

func findNumbers(in *input, p, end int, starts []uint32) int {
	if useAssembly {
		return findNumbersNEON(in, p, end, starts)
	}
	return findNumbersGo(in, p, end, starts)
}

func guessDistances(m *matcher, last int) {
	if useAssembly {
		guessDistancesNEON(m, last)
		return
	}
	guessDistancesGo(m, last)
}

func matchFields(m *matcher, last int) {
	if !useAssembly {
		matchFieldsGo(m, last)
		return
	}
	for i := matchFieldsNEON(m, 1, last); i <= last; i = matchFieldsNEON(m, i+1, last) {
		searchGo(m, max(int(m.texts[i]), m.done), int(m.numbers[i]))
	}
}

func search(m *matcher, p, stop int) { searchGo(m, p, stop) }

func writeGroups(w *bitWriter, tokens []token, codes *codeTable) int {
	return writeGroupsGo(w, tokens, codes)
}

//go:noescape
func findNumbersNEON(in *input, p, end int, starts []uint32) int

//go:noescape
func guessDistancesNEON(m *matcher, last int)

// matchFieldsNEON stops at the first field whose text is new, and returns its index, or else last+1.
//
//go:noescape
func matchFieldsNEON(m *matcher, first, last int) int
