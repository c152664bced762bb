"""The default sampler: Metropolis within Gibbs, in blocks of participants and population."""
