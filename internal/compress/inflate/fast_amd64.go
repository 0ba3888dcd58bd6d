//go:build !purego

package inflate

import "golang.org/x/sys/cpu"

// useAssembly changes only the speed: the output is the same without it.
var useAssembly = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasBMI2

func decodeMatches(t *tables, in []byte, at int, out []byte, written int) (int, int) {
	if useAssembly {
		return decodeMatchesAVX2(t, in, at, out, written)
	}
	return decodeMatchesGo(t, in, at, out, written)
}

//go:noescape
func decodeMatchesAVX2(t *tables, in []byte, at int, out []byte, written int) (newAt, newWritten int)
