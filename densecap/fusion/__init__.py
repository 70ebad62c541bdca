"""Several captioners as one: late fusion, and finding its weights."""
