package arena

import (
	"bufio"
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
)

func spilling(t *testing.T, window int64) *Arena {
	t.Helper()
	a := New(t.TempDir())
	if err := a.Spill(window); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(a.Close)
	return a
}

// resident returns the bytes of the arena's file that count as this process's memory.
func resident(t *testing.T, a *Arena) (bytes int64) {
	t.Helper()
	smaps, err := os.ReadFile("/proc/self/smaps")
	if err != nil {
		t.Fatal(err)
	}
	isOurs := false
	for lines := bufio.NewScanner(strings.NewReader(string(smaps))); lines.Scan(); {
		var kibibytes int64
		if _, err := fmt.Sscanf(lines.Text(), "Rss: %d kB", &kibibytes); err == nil && isOurs {
			bytes, isOurs = bytes+kibibytes<<10, false
		}
		isOurs = isOurs || strings.Contains(lines.Text(), a.file.file.Name())
	}
	return bytes
}

func TestArraysEqualThoseOnTheHeap(t *testing.T) {
	for name, a := range map[string]*Arena{"nil": nil, "on the heap": New(""), "spilling": spilling(t, blockSize)} {
		t.Run(name, func(t *testing.T) {
			rng := rand.New(rand.NewPCG(1, 2))
			got, want := make([][]int64, 5), make([][]int64, 5)
			for range 300 {
				i, value, n := rng.IntN(len(got)), rng.Int64(), rng.IntN(5000)
				got[i], want[i] = Append(a, got[i], value), append(want[i], value)
				got[i] = AppendAll(a, got[i], Repeat(a, value, n))
				got[i] = AppendAll(a, got[i], Make[int64](a, n))
				want[i] = slices.Concat(want[i], slices.Repeat([]int64{value}, n), make([]int64, n))
			}
			slices.SortFunc(got[0], Touching(a, cmp.Compare[int64]))
			slices.Sort(want[0])
			if !slices.EqualFunc(got, want, slices.Equal) {
				t.Error("the arrays differ")
			}
		})
	}
}

func TestTouchedPagesAreReleasedAndKeepTheirContent(t *testing.T) {
	const window, pieces, pieceLength = 1 << 20, 512, 8 << 10 // 32 MiB in all
	a := spilling(t, window)
	var stored [][]int64
	for i := range pieces {
		stored = append(stored, Store(a, slices.Repeat([]int64{int64(i)}, pieceLength)))
	}
	var most int64
	for pass := range int64(2) {
		for i, piece := range stored {
			TouchAll(a, piece)
			for j := range piece {
				if piece[j] != int64(i)+pass {
					t.Fatalf("piece %d holds %d in pass %d", i, piece[j], pass)
				}
				piece[j]++
			}
			if i%50 == 7 {
				most = max(most, resident(t, a))
			}
		}
	}
	if most == 0 || most > 2*window {
		t.Errorf("up to %d bytes were resident, want some, and at most twice the window", most)
	}
}

func TestAFailedFileLeavesTheArraysOnTheHeap(t *testing.T) {
	a := spilling(t, blockSize)
	a.Close()
	made, stored := Repeat(a, 7, 3), Store(a, []int{1, 2})
	if !slices.Equal(made, []int{7, 7, 7}) || !slices.Equal(stored, []int{1, 2}) {
		t.Errorf("got %v and %v", made, stored)
	}
	if a.Err() == nil {
		t.Error("the failure was not recorded")
	}
}

func TestATypeWithAPointerIsRefused(t *testing.T) {
	a := spilling(t, blockSize)
	defer func() {
		if recover() == nil {
			t.Error("a string was put where the garbage collector does not see it")
		}
	}()
	Make[struct{ names [2]string }](a, 1)
}
