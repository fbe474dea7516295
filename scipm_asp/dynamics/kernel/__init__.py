"""The compiled kernel: it simulates and fits eight starts at once, one in each SIMD lane."""
