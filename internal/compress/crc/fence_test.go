//go:build linux

package crc

import (
	"hash/crc32"
	"testing"

	"github.com/aftertrace/aftertrace/internal/testkit/fence"
)

func TestUpdateReadsOnlyItsData(t *testing.T) {
	memory := fence.Memory(t, 1)
	for n := range 1500 {
		for _, data := range [][]byte{memory[:n], memory[len(memory)-n:]} {
			if got, want := Update(0, data), crc32.ChecksumIEEE(data); got != want {
				t.Fatalf("%d zeros: got %x, want %x", n, got, want)
			}
		}
	}
}
