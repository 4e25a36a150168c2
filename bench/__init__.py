"""Times Rivet beside its peers. Run it with `make bench`."""
