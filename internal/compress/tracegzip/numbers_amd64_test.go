//go:build linux && !purego

package tracegzip

import "testing"

// Where the processor has AVX-512, the other tests never reach findNumbersAVX2.
func TestNumbersWithoutAVX512(t *testing.T) {
	if !useAVX512 {
		t.Skip("the other tests run without AVX-512 already")
	}
	useAVX512 = false
	defer func() { useAVX512 = true }()
	t.Run("as a plain loop", TestNumbersAreFoundAsAPlainLoopFindsThem)
	t.Run("same bytes", TestAssemblyWritesTheSameBytes)
	t.Run("within the input", TestAssemblyStaysWithinTheInput)
}
