"""What every other room needs: the model, its formats and the reference."""
