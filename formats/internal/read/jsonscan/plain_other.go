//go:build !(amd64 || arm64) || purego

package jsonscan

// PlainEnd returns the position of the first quote, backslash, control byte or
// non-ASCII byte in b[i:]. The Padding ends the search.
func PlainEnd(b []byte, i int) int { return plainEndPortable(b, i) }
