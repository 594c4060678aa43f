"""What the neural models share: the training loop, the device, losses and export."""
