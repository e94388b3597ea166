"""Maximise, verify, profile and integrate: arrays in, arrays out."""
