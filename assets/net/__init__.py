"""From a link to a checked file in the cache."""
