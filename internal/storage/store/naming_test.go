package store

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestANameLeadsToThePathThatLeadsToIt(t *testing.T) {
	pieces := rapid.SliceOfN(
		rapid.SampledFrom(
			[]string{"a", "/", ".", "#", "%", "\n", "é", "_", "__0x", "2f", "__0x23__", "_empty_", "_dot_"},
		),
		1,
		8,
	)
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(pieces.Draw(t, "pieces"), "")
		for _, names := range []naming{gcsNaming, s3Naming, azureNaming} {
			if path, ok := names.pathOf(text); ok && !slices.Contains(names.spellings(path), text) {
				t.Fatalf("the object %q is listed as %q, which does not open it", text, path)
			}
			if path, _ := names.pathOf(text); names.isPlain(text) && (path != text || len(names.spellings(text)) > 1) {
				t.Fatalf(
					"%q counts as plain, and has the path %q and the spellings %q",
					text,
					path,
					names.spellings(text),
				)
			}
			if listed, _ := names.pathOf(names.escaped(text)); isPath(text) && listed != text {
				t.Fatalf("%q is written as %q, and listed as %q", text, names.escaped(text), listed)
			}
		}
	})
}

func TestANotificationsDoubledSlashIsKept(t *testing.T) {
	at, err := Parse(ObjectLocation("s3", "b", "run//a.json").String())
	if err != nil || !slices.Contains(naming(s3Naming).spellings(at.Path), "run//a.json") {
		t.Errorf("got %#v, %v", at, err)
	}
}
