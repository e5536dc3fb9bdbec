"""The parts of `bench gpu`. They need PyTorch with CUDA, which is their peer."""
