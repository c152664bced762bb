"""The default sampler, NUTS, and the rule of convergence."""
