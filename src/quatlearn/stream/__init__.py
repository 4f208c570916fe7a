"""What every streaming model is built from."""
