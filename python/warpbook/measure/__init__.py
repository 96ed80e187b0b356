"""Measures the card in hand, for the timing model."""
