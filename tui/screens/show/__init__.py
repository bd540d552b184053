"""Show mode: open or build a show, then watch all of its boards."""
