"""The public functions of maximum likelihood."""
