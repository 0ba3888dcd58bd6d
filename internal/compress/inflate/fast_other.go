//go:build !amd64 || purego

package inflate

func decodeMatches(t *tables, in []byte, at int, out []byte, written int) (int, int) {
	return decodeMatchesGo(t, in, at, out, written)
}
