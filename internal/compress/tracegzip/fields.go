package tracegzip

const (
	// longNumber is the fewest digits of a number that is looked up on its own. In practice such a
	// number is a time.
	longNumber = 10
	// minDigitsMatch is the shortest match that tends to be smaller than its digits as literals.
	minDigitsMatch = 5
)

// matchFieldsGo adds the tokens for the fields from 1 to last.
func matchFieldsGo(m *matcher, last int) {
	in := m.in
	for i := 1; i <= last; i++ {
		number := int(m.numbers[i])
		if m.done >= number {
			continue // An earlier match covered this field, as happens for pid and tid.
		}
		text, distance := int(m.texts[i]), int(m.distances[i])

		// A flow event repeats the time of another event, but with other text after it.
		if text-int(m.numbers[i-1]) >= longNumber {
			digits := in.load64(text - 8)
			sameDigits := m.byDigits.swap(digits*prime1, text)
			if in.load64(text-8-sameDigits) == digits && text-m.done >= minDigitsMatch {
				m.addMatch(text, text, sameDigits)
			}
		}

		for m.done < number {
			p := max(text, m.done)
			n := in.matchLength(p, distance)
			if entersNewPeriod := p^(p-distance) >= renewalPeriod; entersNewPeriod && n >= longMatch {
				m.renew(p, p+n)
			}
			if n < min(number-p, maxMatch) {
				searchGo(m, p, number) // The text is new.
				break
			}
			if n < minUsefulMatch {
				break
			}
			m.addMatch(p, p+n, distance)
		}
	}
}
