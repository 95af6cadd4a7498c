"""Pipelines that window, group, mix and resample, or call Python."""
