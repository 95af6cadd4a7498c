"""Pipelines with sparse, ragged and sequence features."""
