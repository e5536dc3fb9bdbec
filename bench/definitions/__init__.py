"""What there is to measure, in the terms of IREE's benchmark suite. It needs no other package."""
