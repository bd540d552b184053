"""The stand-in programs. This folder is copied onto the board, and uses only Python 3.8."""
