"""What every part uses: errors, events, questions, and text."""
