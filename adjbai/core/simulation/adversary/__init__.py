"""The search for the sequence under which a given algorithm errs most."""
