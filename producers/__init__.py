"""Cameras: from pictures to feature records."""
