"""Times Headrace against TensorFlow on the same GraphDefs. Run it with `make race`."""

import os

# Gives each TensorFlow session the intra-op threads that it asks for, not those of the first.
os.environ["TF_OVERRIDE_GLOBAL_THREADPOOL"] = "1"
# Lets TensorFlow recycle its buffers, as we do. With malloc, the page faults of a large result
# take XLA twice as long as the arithmetic.
os.environ.setdefault("TF_CPU_ALLOCATOR_USE_BFC", "true")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
