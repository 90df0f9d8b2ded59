"""Measures Varve beside its peers. Run `make bench`, or `python -m bench --help` for the options.

A child inherits its parent's peak memory, so the driver imports only the standard library. Whatever
needs an engine (`generate`, `peers`, `digest`) runs as a process of its own.
"""
