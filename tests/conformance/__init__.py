"""A second decoder of .pkd, written from spec/format.md, and the generator of spec/vectors."""
