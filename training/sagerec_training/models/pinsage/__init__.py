"""PinSAGE and MultiSAGE, which embed items."""
