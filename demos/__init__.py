"""From a powered board to a running demo. Internal: the command line is the public interface."""
