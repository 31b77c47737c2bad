"""The worker, and everything else that reads or writes topics."""
