"""From what the user names as an image to a checked file on this computer."""
