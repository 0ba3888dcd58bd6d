package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/aftertrace/aftertrace/internal/testkit/realtraces"
)

func TestSummaryAndDiffOfRealTraces(t *testing.T) {
	if testing.Short() {
		t.Skip("this reads real traces")
	}
	dir := realtraces.Path(t, "traces")
	at := func(name string) string { return filepath.Join(dir, name+".json.gz") }
	for _, c := range []struct {
		args []string
		code int
		want string
	}{
		{[]string{"summary", at("ranks-0"), at("ranks-1")}, 0, "2 of 128 ranks"},
		{[]string{"diff", at("diff-before"), at("diff-after"), "--fail-above", "5%"}, exitRegression, "501.567 ms to 963.762 ms"},
		{[]string{"diff", at("diff-before"), at("diff-before"), "--fail-above", "5%"}, 0, "No change"},
	} {
		var stdout, stderr strings.Builder
		if code := execute(
			c.args,
			strings.NewReader(""),
			&stdout,
			&stderr,
		); code != c.code ||
			!strings.Contains(stdout.String(), c.want) {
			t.Errorf("%q: got exit %d, want %d and %q in\n%.600s\n%s", c.args, code, c.code, c.want, &stdout, &stderr)
		}
	}
}
