"""WAIC, LOO, leave-one-participant-out, stacking and model frequencies."""
