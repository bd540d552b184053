"""From what the user names as an image to a checked file on this computer.

Each module uses only those before it: naming, licence_form, cached, arriving, fetch.
"""
