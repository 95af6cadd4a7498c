"""Pipelines that read sound."""
