"""Nearest-neighbour search with FAISS, under filters."""
