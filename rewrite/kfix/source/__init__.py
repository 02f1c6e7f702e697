"""Bytes on disk: finding files, decoding them and writing them back."""
