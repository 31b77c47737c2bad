"""What is written to topics and files, and how it is read back."""
