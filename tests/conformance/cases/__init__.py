"""The vectors, by topic. Each module has vectors(), and a file in spec/vectors."""
