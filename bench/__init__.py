"""The benchmark suite, `tensmith-suite`. See docs/benchmarking.md."""
