package summary

// An index keeps values by key, in the order of their first use.
type index[K comparable, V any] struct {
	positions map[K]int
	values    []V
}

// at returns the value of key, which is valid until the next call.
func (x *index[K, V]) at(key K) *V {
	i, ok := x.positions[key]
	if !ok {
		if x.positions == nil {
			x.positions = map[K]int{}
		}
		i = len(x.values)
		x.positions[key] = i
		x.values = append(x.values, *new(V))
	}
	return &x.values[i]
}

// all returns the values, and never nil.
func (x *index[K, V]) all() []V {
	if x.values == nil {
		return []V{}
	}
	return x.values
}
