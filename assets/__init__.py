"""What exists and how to get it. Internal: the command line is the public interface."""
