"""Arrays, text and kernels: tools that know no biology."""
