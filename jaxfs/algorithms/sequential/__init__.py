"""Searches that draw no random numbers."""
