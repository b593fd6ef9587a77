"""Reading a study file, with the files that it names."""
