"""One file or folder for each model. `registry.py` lists them."""
