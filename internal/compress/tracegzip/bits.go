package tracegzip

import "encoding/binary"

// A bitWriter packs codes into bytes. It stores eight bytes at a time, so out must be eight bytes
// longer than the output.
type bitWriter struct {
	out     []byte
	at      int
	pending uint64 // the bits that do not fill a byte yet
	size    uint   // how many they are
}

func (w *bitWriter) write(c code) {
	w.pending |= c.value() << w.size
	w.size += c.size()
	binary.LittleEndian.PutUint64(w.out[w.at:], w.pending)
	w.at += int(w.size >> 3)
	w.pending >>= w.size &^ 7
	w.size &= 7
}

func (w *bitWriter) writeTokens(tokens []token, codes *codeTable) {
	for len(tokens) > 0 {
		tokens = tokens[writeGroups(w, tokens, codes):]
		if len(tokens) > 0 {
			w.write(codes.get(tokens[0]))
			tokens = tokens[1:]
		}
	}
}

// writeGroupsGo writes tokens four at a time, and returns how many it wrote. It stops when fewer
// than four are left, or in the rare case that their codes do not fit in 64 bits.
func writeGroupsGo(w *bitWriter, tokens []token, codes *codeTable) int {
	out, at, pending, size := w.out, w.at, w.pending, w.size
	i := 0
	for ; i < len(tokens)-3; i += 4 {
		a, b, c, d := tokens[i], tokens[i+1], tokens[i+2], tokens[i+3]
		sizeA, sizeC := uint(codes.sizes[a]), uint(codes.sizes[c])
		half := sizeA + uint(codes.sizes[b])
		total := size + half + sizeC + uint(codes.sizes[d])
		if total > 63 {
			break
		}
		low := uint64(codes.values[a]) | uint64(codes.values[b])<<(sizeA&63)
		high := uint64(codes.values[c]) | uint64(codes.values[d])<<(sizeC&63)
		group := low | high<<(half&63)
		pending |= group << (size & 63)
		binary.LittleEndian.PutUint64(out[at:at+8], pending)
		at += int(total >> 3)
		pending >>= total & 56
		size = total & 7
	}
	w.at, w.pending, w.size = at, pending, size
	return i
}
