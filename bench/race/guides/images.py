"""Pipelines that decode and augment images."""
