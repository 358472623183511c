"""Benchmark cases of one operator each. corpus.py makes the `op-` families of them."""
