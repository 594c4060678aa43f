"""Item neighbourhoods from histories."""
