"""The first-boot wizard: a rail of steps, and one question at a time."""
