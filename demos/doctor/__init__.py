"""Go/no-go checks, and the support bundle."""
