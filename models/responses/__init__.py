"""From a rule's prediction to the probability of what was recorded, and a way to simulate it."""
