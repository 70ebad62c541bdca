"""Captioners: step functions from a stretch of video to next-token probabilities."""
