"""Reads files and data frames. `read.py` lists the steps."""
