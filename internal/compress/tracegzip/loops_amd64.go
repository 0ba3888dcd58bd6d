//go:build !purego

package tracegzip

import "golang.org/x/sys/cpu"

// useAssembly changes only the speed: the bytes are the same without it.
var useAssembly = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasBMI2 && cpu.X86.HasPOPCNT

// useAVX512 chooses between two kinds of assembly. The older processors that slow down for AVX-512
// have no VBMI2, and so keep to AVX2.
var useAVX512 = cpu.X86.HasAVX512BW && cpu.X86.HasAVX512VL && cpu.X86.HasAVX512VBMI2 && cpu.X86.HasAVX512BITALG

func findNumbers(in *input, p, end int, starts []uint32) int {
	switch {
	case useAssembly && useAVX512:
		return findNumbersAVX512(in, p, end, starts)
	case useAssembly:
		return findNumbersAVX2(in, p, end, starts)
	}
	return findNumbersGo(in, p, end, starts)
}

func guessDistances(m *matcher, last int) {
	if useAssembly {
		guessDistancesAVX2(m, last)
		return
	}
	guessDistancesGo(m, last)
}

func search(m *matcher, p, stop int) {
	if useAssembly {
		searchAVX2(m, p, stop)
		return
	}
	searchGo(m, p, stop)
}

func matchFields(m *matcher, last int) {
	if useAssembly {
		matchFieldsAVX2(m, last)
		return
	}
	matchFieldsGo(m, last)
}

func writeGroups(w *bitWriter, tokens []token, codes *codeTable) int {
	if useAssembly {
		return writeGroupsBMI2(w, tokens, codes)
	}
	return writeGroupsGo(w, tokens, codes)
}

//go:noescape
func findNumbersAVX2(in *input, p, end int, starts []uint32) int

//go:noescape
func findNumbersAVX512(in *input, p, end int, starts []uint32) int

//go:noescape
func guessDistancesAVX2(m *matcher, last int)

//go:noescape
func searchAVX2(m *matcher, p, stop int)

//go:noescape
func matchFieldsAVX2(m *matcher, last int)

//go:noescape
func writeGroupsBMI2(w *bitWriter, tokens []token, codes *codeTable) int

// setBits lists the indexes of the bits that are set in each byte. It has a spare entry, because
// findNumbersAVX2 loads two at a time.
//
//nolint:unused // The assembly uses it.
var setBits = func() (indexes [256 + 1][8]byte) {
	for mask := range 256 {
		list := indexes[mask][:0]
		for bit := range byte(8) {
			if mask>>bit&1 == 1 {
				list = append(list, bit)
			}
		}
	}
	return indexes
}()

// wordOffsets lists the offsets of the aligned words in a group.
//
//nolint:unused // The assembly uses it.
var wordOffsets = func() (offsets [numberGroup / 8]byte) {
	for i := range offsets {
		offsets[i] = byte(8 * i)
	}
	return offsets
}()
