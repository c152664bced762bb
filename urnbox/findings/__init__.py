"""What an analysis found: typed findings and notes, and the sentences that tell them."""
