//go:build linux && !purego

package crc

import "testing"

// Where the processor has AVX-512, the other tests never reach foldAVX2.
func TestWithoutAVX512(t *testing.T) {
	if !useAVX512 {
		t.Skip("the other tests run without AVX-512 already")
	}
	useAVX512 = false
	defer func() { useAVX512 = true }()
	t.Run("as the library", TestUpdateAndJoinAgreeWithTheLibrary)
	t.Run("within the data", TestUpdateReadsOnlyItsData)
}
