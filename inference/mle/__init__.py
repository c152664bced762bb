"""Maximum likelihood, profile intervals and the bootstrap, for any model."""
