"""Building modules, checking them on their devices, and timing them."""
