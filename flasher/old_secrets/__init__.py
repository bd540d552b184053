"""Where a card that is about to be written holds the secrets that dpudeck put there."""
