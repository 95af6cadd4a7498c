"""The race on ONNX models, against ONNX Runtime and OpenVINO."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when ONNX Runtime is imported
