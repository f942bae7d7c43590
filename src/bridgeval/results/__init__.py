"""What an evaluation returns, and how it turns into text and files."""
