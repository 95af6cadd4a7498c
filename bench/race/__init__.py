"""Times Headrace against TensorFlow on the same GraphDefs. Run it with `make race`."""

import os

# Gives each TensorFlow session the intra-op threads that it asks for, not those of the first.
os.environ["TF_OVERRIDE_GLOBAL_THREADPOOL"] = "1"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
