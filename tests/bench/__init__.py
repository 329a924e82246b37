"""The benchmarks. docs/performance.md describes their method."""
