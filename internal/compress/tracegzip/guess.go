package tracegzip

// hashedText is how many bytes at the end of a field's text go into its hash, along with its
// length. Hashing all of the text takes a loop, and makes the output only 0.05% smaller.
const hashedText = 32

// guessDistancesGo fills texts and distances for the fields from 1 to last.
//
// The best guess is the last place where the same text followed the same number, because more is
// likely to repeat there. For example, the same amount of shared memory means the same kernel, and
// so the same grid. Otherwise the guess is the last place that had the same text.
func guessDistancesGo(m *matcher, last int) {
	in := m.in
	for i := 1; i <= last; i++ {
		text, number := in.numberEnd(int(m.numbers[i-1])), int(m.numbers[i])
		sum := in.sumBefore(number, number-text) + uint64(number-text)
		sameText := m.byText.swap(fieldHash(sum), text)
		sameBoth := m.byBoth.swap(fieldHash(sum+in.load64(text-8)), text)
		distance := (sameText-1)%window + 1
		if sameBoth-1 < window {
			distance = sameBoth
		}
		m.texts[i], m.distances[i] = uint32(text), distance
	}
}

// guessScratch holds what the loops of guessDistancesAVX2 pass on to each other.
//
//nolint:unused // The assembly uses it.
type guessScratch struct {
	digits                   [fieldSlots]uint64 // the eight bytes before the text
	lengths                  [fieldSlots]uint32 // of the hashed part of the text
	textSlots, bothSlots     [fieldSlots]uint32 // the indexes in the tables
	textEntries, bothEntries [fieldSlots]uint32 // the new entries
}

const (
	fieldTableBits = 12
	// foldPrimes holds the two factors of fieldHash.
	foldPrimes = 0x2545F491<<32 | 0x9E3779B1
)

// fieldHash mixes a sum into 32 bits. It multiplies the halves, because AVX2 cannot multiply words.
func fieldHash(sum uint64) uint32 {
	return uint32(sum)*(foldPrimes&(1<<32-1)) + uint32(sum>>32)*(foldPrimes>>32)
}

// A fieldTable remembers where each hash was last seen. An entry is the sum of a position and the
// bits of the hash that are not part of the index.
type fieldTable [1 << fieldTableBits]uint32

// swap stores p in the entry for hash. It returns the distance to where the same hash was last
// seen. If the entry belongs to another hash, the result is very likely to exceed the window.
func (t *fieldTable) swap(hash uint32, p int) uint32 {
	slot := &t[hash>>(32-fieldTableBits)]
	entry := hash<<fieldTableBits + uint32(p)
	distance := entry - *slot
	*slot = entry
	return distance
}

// lastBytes[n:] starts with a mask for the last n of hashedText bytes.
var lastBytes = func() (mask [2 * hashedText]byte) {
	for i := hashedText; i < len(mask); i++ {
		mask[i] = 0xff
	}
	return mask
}()

// sumBefore adds up the n bytes before p as 64-bit words, but no more than hashedText bytes. That
// is a weak hash, but vector instructions compute it in a few steps.
func (in *input) sumBefore(p, n int) uint64 {
	text, mask := in.from(p-hashedText), (*[hashedText]byte)(lastBytes[min(n, hashedText):])
	return word(text[0:])&word(mask[0:]) + word(text[8:])&word(mask[8:]) +
		word(text[16:])&word(mask[16:]) + word(text[24:])&word(mask[24:])
}
