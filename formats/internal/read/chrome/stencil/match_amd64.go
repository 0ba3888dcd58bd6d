//go:build !purego

package stencil

import "golang.org/x/sys/cpu"

var supported = cpu.X86.HasAVX2 && cpu.X86.HasBMI1

// vectorSize is how many bytes of an event the loops read at a time. The hashes depend on it, but
// the hits do not.
var vectorSize = func() int {
	// The older processors that slow down for AVX-512 have no VBMI2.
	if cpu.X86.HasAVX512BW && cpu.X86.HasAVX512VBMI2 && cpu.X86.HasBMI2 {
		return 64
	}
	return 32
}()
