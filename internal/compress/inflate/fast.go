package inflate

import "encoding/binary"

// decodeFast decodes for as long as there is plenty of input and of room for output. It stops
// before any unusual symbol. It reports no errors, because the slow path in decodeSymbols reads the
// same symbol next.
func (r *Reader) decodeFast() {
	b := &r.bits
	if len(b.buf)-b.at>>3 >= lookAhead {
		// The assembly has no bounds checks, and relies on the one that this slice makes.
		out := r.out[:r.full+overrun]
		b.at, r.written = decodeMatches(&r.codes.tables, b.buf, b.at, out, r.written)
	}
}

// decodeMatchesGo is the hot loop. It reads in from the bit at, and writes out from the byte written
// until only overrun bytes are left. It returns the new values of those two positions. At least
// lookAhead bytes of input must be left at the start.
//
// What slows a usual decoder is that the processor cannot predict whether a literal or a match comes
// next. In a trace, five matches in six follow at most two literals. So each iteration takes none,
// one or two literals without a branch, and then expects a match.
//
// It is a single function so that its state stays in registers. fast_amd64.s has the same steps.
func decodeMatchesGo(t *tables, in []byte, at int, out []byte, written int) (int, int) {
	full := len(out) - overrun
	input := binary.LittleEndian.Uint64(in[at>>3:]) >> (at & 7)
	have := uint(56 - at&7)
	next := at>>3 + 7 // the first byte that is not counted in have

	// The unsigned comparison spares the compiler a bounds check.
	for written < full && uint(next) < uint(len(in)) && len(in)-next >= 8 {
		// The refill sets all 64 bits of input, although have counts only whole bytes. An iteration
		// uses at most 48 bits, so this look-up need not wait for the refill.
		literals := t.literalTable[input%(1<<literalBits)]
		input |= binary.LittleEndian.Uint64(in[next:]) << (have & 63)
		next += int(7 - have>>3)
		have |= 56

		binary.LittleEndian.PutUint16(out[written:], uint16(literals>>16))
		written += int(literals >> 8 & 3)
		input >>= literals.size()
		have -= literals.size()

		l := t.lengthTable[input%(1<<lengthBits)]
		if l == 0 {
			if literals == 0 {
				break
			}
			continue
		}
		rest := input >> l.size()
		d := t.distanceTable[rest%(1<<distanceBits)]
		length, distance := l.value(input), d.value(rest)
		from := written - distance
		if distance < 16 || from < 0 { // the zero entry's distance is 0
			break
		}
		input = rest >> d.size()
		have -= l.size() + d.size()

		// Copying more than the match has is cheaper than a branch on its length.
		to, end := written, written+length
		for {
			dst, src := (*[96]byte)(out[to:]), (*[96]byte)(out[from:])
			*(*[16]byte)(dst[0:]) = *(*[16]byte)(src[0:])
			*(*[16]byte)(dst[16:]) = *(*[16]byte)(src[16:])
			*(*[16]byte)(dst[32:]) = *(*[16]byte)(src[32:])
			*(*[16]byte)(dst[48:]) = *(*[16]byte)(src[48:])
			*(*[16]byte)(dst[64:]) = *(*[16]byte)(src[64:])
			*(*[16]byte)(dst[80:]) = *(*[16]byte)(src[80:])
			to, from = to+96, from+96
			if to >= end {
				break
			}
		}
		written = end
	}
	return 8*next - int(have), written
}
