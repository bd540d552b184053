"""The front end for a browser. Its pages watch, and let a visitor choose a demo."""
