"""What every result shares: its folder, and common phrases."""
