"""Taking pipelines from TensorFlow, which is never imported here."""
