"""`python -m sprat compare`: a script runs once, and its calls are repeated on both backends."""
