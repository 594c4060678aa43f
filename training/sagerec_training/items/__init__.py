"""PinSAGE and MultiSAGE."""
