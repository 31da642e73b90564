"""Parsers for the small languages inside policies and requests."""
