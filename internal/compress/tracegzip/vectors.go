//go:build (amd64 || arm64) && !purego

package tracegzip

// digitTable tells digits and dots from other bytes: a byte is one if it equals the entry for its
// low four bits.
var digitTable = [16]byte{'0', '1', '2', '3', '4', '5', '6', '7', '8', '9', 14: '.'}

// setBits lists the indexes of the bits that are set in each byte. It has a spare entry, because the
// assembly loads two at a time.
var setBits = func() (indexes [256 + 1][8]byte) {
	for mask := range 256 {
		list := indexes[mask][:0]
		for bit := range byte(8) {
			if mask>>bit&1 == 1 {
				list = append(list, bit)
			}
		}
	}
	return indexes
}()
