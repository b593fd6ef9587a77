"""A store on disk: whole snapshots that are written atomically and checked when they are read."""
