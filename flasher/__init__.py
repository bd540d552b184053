"""From an image to a verified card. Internal: the command line is the public interface."""
