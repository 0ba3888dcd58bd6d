package store

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/aftertrace/aftertrace/internal/testkit/testbed"
)

func walkInSections(t *testing.T, s Store, starts ...string) (keys []string, err error) {
	err = WalkInSections(t.Context(), s, starts, func(key string, _ Info) error {
		keys = append(keys, key)
		return nil
	})
	return keys, err
}

func TestSections(t *testing.T) {
	p := place{testbed.FakeS3(t, nil), "dest"}
	var want []string
	for i := range 10 {
		want = append(want, fmt.Sprint("run", i, "/a"))
		must(t, p.put(want[i]))
	}
	walk := func(t *testing.T, fault testbed.Fault) ([]string, error) {
		s := p.behind(t, fault)
		s.(*bucket).pageSize = 2
		return walkInSections(t, s, "run5")
	}
	isSecond := func(r *http.Request) bool { return r.URL.Query().Has("start-after") }
	continues := func(r *http.Request) bool { return r.URL.Query().Has("continuation-token") }

	secondGoesOn := make(chan struct{})
	signal := sync.OnceFunc(func() { close(secondGoesOn) })
	for name, fault := range map[string]testbed.Fault{
		"the second does not wait for the first": func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if !isSecond(r) {
				testbed.Hold(r, secondGoesOn)
			} else if continues(r) {
				signal()
			}
			server.ServeHTTP(w, r)
		},
		"the server ignores the start": func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			query := r.URL.Query()
			query.Del("start-after")
			r.URL.RawQuery = query.Encode()
			server.ServeHTTP(w, r)
		},
		"the server refuses the start": p.RefuseWhen(isSecond, http.StatusNotImplemented, "NotImplemented"),
	} {
		t.Run(name, func(t *testing.T) {
			if got, err := walk(t, fault); err != nil || !slices.Equal(got, want) {
				t.Errorf("got %q, %v", got, err)
			}
		})
	}
	t.Run("a later page fails", func(t *testing.T) {
		isLater := func(r *http.Request) bool { return isSecond(r) && continues(r) }
		if got, err := walk(
			t,
			p.RefuseWhen(isLater, http.StatusForbidden, "AccessDenied"),
		); !errors.Is(
			err,
			ErrRefused,
		) {
			t.Errorf("got %q, %v", got, err)
		}
	})
}
