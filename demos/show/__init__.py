"""Shows: playlists on several boards, and what a booth needs around them."""
