"""Knowledge as data: boards, platforms, demos and faults, in TOML."""
