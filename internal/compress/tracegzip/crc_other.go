//go:build !amd64 || purego

package tracegzip

import "hash/crc32"

// checksum returns the CRC-32 of data.
func checksum(data []byte) uint32 { return crc32.ChecksumIEEE(data) }
