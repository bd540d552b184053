"""Between a deep-learning processor's padded memory vector and the real tensor."""
