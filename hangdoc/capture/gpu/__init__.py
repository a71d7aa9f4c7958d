"""Read what the GPUs are doing, through NVIDIA's management library."""
