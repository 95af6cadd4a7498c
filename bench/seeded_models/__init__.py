"""Whole models with seeded weights, each written once for any library that has `Layers`."""
