"""Results and faults, read out of what programs printed."""

from demos.results.scan import final_results

__all__ = ["final_results"]
