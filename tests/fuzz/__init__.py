"""Fuzz targets, their seeds, and the inputs that once broke them."""
