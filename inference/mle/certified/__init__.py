"""The search that is certain to find the global maximum, for rules with piecewise linear logits."""
