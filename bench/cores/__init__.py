"""How well Headrace uses many cores. Run it with `python -m bench.cores`."""
