package crc

import "hash/crc32"

// Join returns the CRC-32 of two concatenated pieces of data, given the CRC-32 of each. This
// lets blocks be checksummed in parallel. Appending n bytes multiplies the first CRC by x to the
// power of 8n, modulo the CRC's polynomial.
func Join(first, second uint32, secondSize int) uint32 {
	return multiply(first, powerOfX(8*secondSize)) ^ second
}

// powerOfX returns x to the power of n, modulo the polynomial of CRC-32. The highest bit stands for
// x^0.
func powerOfX(n int) uint32 {
	power := uint32(1 << 31)
	for square := power >> 1; n > 0; n >>= 1 {
		if n&1 == 1 {
			power = multiply(power, square)
		}
		square = multiply(square, square)
	}
	return power
}

// multiply returns the product of two polynomials, modulo that of CRC-32.
func multiply(a, b uint32) (product uint32) {
	for ; a != 0; a <<= 1 {
		product ^= b * (a >> 31)
		b = b>>1 ^ crc32.IEEE*(b&1)
	}
	return product
}
