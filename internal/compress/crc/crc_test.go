package crc

import (
	"hash/crc32"
	"math/rand/v2"
	"testing"
)

func TestUpdateAndJoinAgreeWithTheLibrary(t *testing.T) {
	data := make([]byte, 2000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	want := crc32.ChecksumIEEE(data)
	for cut := range len(data) + 1 {
		first, second := data[:cut], data[cut:]
		if got := Update(Update(0, first), second); got != want {
			t.Fatalf("Update at %d: got %x, want %x", cut, got, want)
		}
		if got := Join(Update(0, first), Update(0, second), len(second)); got != want {
			t.Fatalf("Join at %d: got %x, want %x", cut, got, want)
		}
	}
}
