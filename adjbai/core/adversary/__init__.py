"""The sequences that are tailored to an algorithm, and the searches for those under which it errs most."""
