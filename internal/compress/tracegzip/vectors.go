//go:build (amd64 || arm64) && !purego

package tracegzip

// digitTable tells digits and dots from other bytes: a byte is one if it equals the entry for its
// low four bits.
//
//nolint:unused // The assembly uses it.
var digitTable = [16]byte{'0', '1', '2', '3', '4', '5', '6', '7', '8', '9', 14: '.'}
