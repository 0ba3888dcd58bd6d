// Package crc computes gzip's CRC-32. It adds two things to hash/crc32: faster loops for amd64,
// and joining the CRCs of pieces that were summed in parallel.
package crc

import "hash/crc32"

// Update returns the CRC-32 of some data followed by p, given that of the data. The CRC-32 of no
// data is zero.
func Update(crc uint32, p []byte) uint32 {
	crc, rest := fold(crc, p)
	return crc32.Update(crc, crc32.IEEETable, rest)
}
