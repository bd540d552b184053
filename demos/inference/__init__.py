"""The program that runs a user's own model on a board. The agent starts it like any demo.

It has Python 3.8, numpy 1.19, OpenCV 4.4 and VART, and is sent as one zip file. The laptop imports
`setup` and `families`, which need only numpy.
"""
