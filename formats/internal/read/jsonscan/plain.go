//go:build (amd64 || arm64) && !purego

package jsonscan

import "unsafe"

// PlainEnd returns the position of the first quote, backslash, control byte or
// non-ASCII byte in b[i:]. The Padding ends the search.
func PlainEnd(b []byte, i int) int {
	return i + plainLength((*byte)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(b)), i)))
}

//go:noescape
func plainLength(p *byte) int
