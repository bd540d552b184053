"""The verbs: everything that dpudeck does, for any front end to call. `verb.py` has their form."""
