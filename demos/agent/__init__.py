"""The program that runs on the board and owns the demo.

Standard library only, and Python 3.8. `demos.board.agent_client` zips these modules into one file.
"""
