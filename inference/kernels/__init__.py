"""All that touches numba's or LLVM's insides, and the compiled forms of a model's equations."""
