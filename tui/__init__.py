"""The two front ends. Internal: the command line is the public interface."""
