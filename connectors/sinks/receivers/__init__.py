"""One module for each kind of sink. Its name is the sink's key; `TARGET` is its settings class.

Every module here is imported when a configuration is read, so each imports its libraries late.
"""
