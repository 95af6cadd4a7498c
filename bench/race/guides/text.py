"""Pipelines that tokenize text and look it up."""
