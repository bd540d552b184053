"""A simulated board: a real pty, SSH server and bash, with stand-ins for the board's programs."""

from demos.sim.handle import SimulatedBoard, simulated_board, swap_cables

__all__ = ["SimulatedBoard", "simulated_board", "swap_cables"]
