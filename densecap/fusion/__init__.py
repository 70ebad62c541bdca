"""Several captioners as one: late fusion, finding its weights, and the default."""
