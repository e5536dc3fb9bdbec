"""Fetching and making models, and their inputs."""
