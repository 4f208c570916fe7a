"""What every layer builds on: checks, compiling, parts and chains, vectors and small dense kernels."""
