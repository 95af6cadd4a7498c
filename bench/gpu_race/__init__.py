"""Times Headrace against PyTorch and JAX on one GPU. Run it with `python -m bench.gpu_race`."""

import os

# JAX would take three quarters of the card's memory at its start.
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
# Rows are compiled ahead in other processes, so JAX must store even what it compiled quickly.
os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
