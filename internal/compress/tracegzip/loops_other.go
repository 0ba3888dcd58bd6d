//go:build !(amd64 || arm64) || purego

package tracegzip

func findNumbers(in *input, p, end int, starts []uint32) int {
	return findNumbersGo(in, p, end, starts)
}

func guessDistances(m *matcher, last int) { guessDistancesGo(m, last) }

func search(m *matcher, p, stop int) { searchGo(m, p, stop) }

func matchFields(m *matcher, last int) { matchFieldsGo(m, last) }

func writeGroups(w *bitWriter, tokens []token, codes *codeTable) int {
	return writeGroupsGo(w, tokens, codes)
}
